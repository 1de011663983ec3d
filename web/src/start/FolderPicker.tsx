import { CornerLeftUp, Folder, FolderGit2, FolderOpen } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { count, lastPart } from "../format";
import type { FolderListing } from "../types";
import { Button } from "../ui/basics";
import { useFetched } from "../ui/fetched";
import { arrows } from "../ui/Rows";

/** What is at the path, once typing has paused. */
export function useListing(path: string) {
  const [settled, setSettled] = useState(path);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(path), 150);
    return () => clearTimeout(timer);
  }, [path]);
  const asked = settled && settled === path;
  return useFetched<FolderListing>(asked ? `/folders?${new URLSearchParams({ path })}` : null);
}

function meaning({ exists, path, repository, has_files }: FolderListing) {
  if (repository === path) return "A git repository.";
  if (repository) return `The loop works on the whole repository, ${repository}.`;
  if (!exists) return "A new folder. It is made, as a git repository.";
  return has_files ? "Not a git repository yet." : "An empty folder. It becomes a git repository.";
}

interface Props {
  path: string;
  choose: (path: string) => void;
  listing: { data?: FolderListing; error?: string };
}

function Browser({ from, choose }: { from: string; choose: Props["choose"] }) {
  const { data, error } = useFetched<FolderListing>(
    `/folders?${new URLSearchParams({ path: from })}`,
  );
  const inside = (name: string) => `${data?.path.replace(/\/$/, "")}/${name}`;
  const parent = data ? data.parent : from.replace(/\/[^/]*$/, "") || "/";
  return (
    <div class="card browser">
      <nav class="list" aria-label="Folders" onKeyDown={arrows}>
        {parent && (
          <button type="button" class="item faint" onClick={() => choose(parent)}>
            <CornerLeftUp size={15} /> Up to {lastPart(parent) || "/"}
          </button>
        )}
        {data?.folders.map(({ name, repository }) => (
          <button key={name} type="button" class="item" onClick={() => choose(inside(name))}>
            {repository ? (
              <FolderGit2 size={15} class="accent" />
            ) : (
              <Folder size={15} class="faint" />
            )}
            <span class="grow clip">{name}</span>
          </button>
        ))}
        {!!data?.more && (
          <p class="nothing">And {count(data.more, "more folder")}. Type the path.</p>
        )}
        {error && <p class="nothing">{error}</p>}
      </nav>
      {data && (
        <input
          aria-label="New folder"
          placeholder={`Name a new folder in ${lastPart(data.path) || "/"}`}
          spellcheck={false}
          key={from}
          onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
          onInput={({ currentTarget: { value } }) =>
            choose(value.trim() ? inside(value.trim()) : data.path)
          }
        />
      )}
    </div>
  );
}

export function FolderPicker({ path, choose, listing: { data, error } }: Props) {
  const [browsing, setBrowsing] = useState(false);
  const [from, setFrom] = useState("~");
  const here = data && (data.exists ? data.path : data.parent);
  const naming = document.activeElement?.ariaLabel === "New folder";
  useEffect(() => {
    if (here && !naming) setFrom(here);
  }, [here, naming]);
  return (
    <div class="field">
      <label for="field-folder">Folder</label>
      <div class="row">
        <input
          id="field-folder"
          class="code grow"
          placeholder="~/code/shop"
          autocomplete="off"
          required
          spellcheck={false}
          value={path}
          onInput={(event) => choose(event.currentTarget.value)}
        />
        <Button label="Browse" icon={FolderOpen} onClick={() => setBrowsing(!browsing)} />
      </div>
      {browsing && <Browser from={from} choose={choose} />}
      <small class={error && "bad"}>{error ?? (data ? meaning(data) : "\u00a0")}</small>
    </div>
  );
}
