import { ChevronRight } from "lucide-preact";
import { useState } from "preact/hooks";
import { capital, count, lastPart } from "../format";
import type { ChangedFile, CommitRange } from "../types";
import { anchorOf, Totals } from "./FileCard";
import { type Comment, versionsOf } from "./marks";

interface Props {
  range: CommitRange;
  files: ChangedFile[];
  viewed: Set<string>;
  comments: Comment[];
  folder?: string; // that holds all of `files`, with its slash
  depth?: number;
}

const indent = (depth: number) => ({ paddingLeft: `${8 + 12 * depth}px` });

/** The longest folder that holds all of these, so that a chain of folders takes one row. */
function sharedFolder(files: ChangedFile[]) {
  const parts = files[0]?.path.split("/").slice(0, -1) ?? [];
  while (!files.every(({ path }) => path.startsWith(`${parts.join("/")}/`))) parts.pop();
  return `${parts.join("/")}/`;
}

function Folder(props: Props) {
  const { files, folder = "", depth = 0 } = props;
  const [open, setOpen] = useState(true);
  const own = sharedFolder(files);
  return (
    <>
      <button
        type="button"
        class="item"
        style={indent(depth)}
        aria-expanded={open}
        onClick={() => setOpen(!open)}
      >
        <ChevronRight size={14} class="chevron faint" />
        <span class="grow clip faint">{own.slice(folder.length, -1)}</span>
        {!open && <Totals files={files} />}
      </button>
      {open && <FileTree {...props} folder={own} depth={depth + 1} />}
    </>
  );
}

export function StatusLetter({ file, seen }: { file: ChangedFile; seen: boolean }) {
  return (
    <span class={`letter ${seen ? "good" : file.status}`} title={seen ? "Viewed" : undefined}>
      {seen ? "✓" : file.status === "changed" ? "M" : capital(file.status)[0]}
    </span>
  );
}

function FileRow({ file, range, viewed, comments, depth = 0 }: Props & { file: ChangedFile }) {
  const seen = viewed.has(versionsOf(file));
  const many = comments.filter(({ path }) => path === file.path).length;
  return (
    <button
      type="button"
      class={`item ${seen ? "faint" : ""}`}
      style={indent(depth)}
      title={`${capital(file.status)}: ${file.path}`}
      onClick={() => document.getElementById(anchorOf(range, file))?.scrollIntoView()}
    >
      <StatusLetter file={file} seen={seen} />
      <span class="grow clip">{lastPart(file.path)}</span>
      {many > 0 && (
        <span class="pill" title={count(many, "comment")}>
          {many}
        </span>
      )}
      <Totals files={[file]} />
    </button>
  );
}

export function FileTree(props: Props) {
  const { files, folder = "" } = props;
  const groups = new Map<string, ChangedFile[]>();
  for (const file of files) {
    const name = /^[^/]*\/?/.exec(file.path.slice(folder.length))?.[0] ?? "";
    groups.get(name)?.push(file) ?? groups.set(name, [file]);
  }
  return (
    <>
      {[...groups].map(([name, group]) =>
        name.endsWith("/") ? (
          <Folder key={name} {...props} files={group} />
        ) : (
          group.map((file) => <FileRow key={name} {...props} file={file} />)
        ),
      )}
    </>
  );
}
