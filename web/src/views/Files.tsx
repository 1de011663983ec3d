import {
  Download,
  File,
  FileImage,
  FilePlus,
  FileQuestion,
  FileText,
  ListChecks,
  NotebookPen,
  Pencil,
  Settings2,
  Trash2,
  Upload,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { addressOf, withPath } from "../api";
import { draftOf, draftPaths } from "../drafts";
import { chooseFiles, deleteFile, newFile, renameFile, uploadDropped } from "../fileActions";
import { number } from "../format";
import { attempt, files, link, remembered } from "../store";
import type { FileContent, FileEntry } from "../types";
import { Button, Empty } from "../ui/basics";
import { useFetched } from "../ui/fetched";
import { arrows } from "../ui/Rows";
import { Splitter } from "../ui/Splitter";
import { TextFile } from "./TextFile";

const width = remembered("files width", 232);
const ROLES = { settings: Settings2, plan: ListChecks, memory: NotebookPen };
const shortName = (path: string) => path.replace(/^\//, "");

function iconOf({ role, path }: FileEntry) {
  if (role) return ROLES[role];
  return /\.(png|jpe?g|gif|webp|svg)$/i.test(path) ? FileImage : FileText;
}

export function Files({ id, item }: { id: string; item: string }) {
  const [dropping, setDropping] = useState(false);
  const onDisk = files.value?.id === id ? files.value.entries : null;
  const gone = draftPaths(id).filter((path) => onDisk?.every((entry) => entry.path !== path));
  const entries = [
    ...(onDisk ?? []),
    ...gone.map((path): FileEntry => ({ path, role: null, movable: false, size: 0, stamp: "" })),
  ];
  const first = entries.find((entry) => entry.role === "plan") ?? entries[0];
  const open = item ? entries.find((entry) => entry.path === item) : first;

  function dragged(event: DragEvent) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation(); // or the editor would paste the file's text
    setDropping(event.type === "dragover");
    const { dataTransfer } = event;
    if (event.type === "drop") attempt(() => uploadDropped(id, dataTransfer));
  }
  const listed = (elsewhere: boolean) =>
    entries
      .filter((entry) => entry.path.startsWith("/") === elsewhere)
      .map((entry) => {
        const Icon = iconOf(entry);
        return (
          <a
            key={entry.path}
            class="item"
            href={link(id, "files", entry.path)}
            title={shortName(entry.path)}
            aria-current={entry === open}
          >
            <Icon size={15} class="faint" />
            <span class={`grow clip ${entry.stamp ? "" : "struck"}`}>{shortName(entry.path)}</span>
            {draftOf(id, entry.path) && (
              <span class="dot unsaved" role="img" aria-label="unsaved" />
            )}
          </a>
        );
      });
  const elsewhere = listed(true);
  return (
    <div
      class={`split ${dropping ? "dropping" : ""}`}
      onDragOverCapture={dragged}
      onDragLeaveCapture={dragged}
      onDropCapture={dragged}
    >
      <nav class="panel" aria-label="Files" style={{ width: `${width}px` }} onKeyDown={arrows}>
        <header class="bar">
          <h2 class="grow label">Loop folder</h2>
          <Button bare label="Upload files" icon={Upload} onClick={() => chooseFiles(id)} />
          <Button bare label="New file" icon={FilePlus} onClick={() => newFile(id)} />
        </header>
        <div class="list">
          {listed(false)}
          {elsewhere.length > 0 && <h2 class="label group">In the repository</h2>}
          {elsewhere}
        </div>
      </nav>
      <Splitter label="Width of the files panel" size={width} least={160} most={520} />
      <section class="pane" aria-label="Editor">
        {open ? (
          <OpenFile key={open.path} id={id} entry={open} />
        ) : (
          onDisk && (
            <Empty
              icon={FileQuestion}
              title="No such file"
              text={`This loop has no \`${item}\`.`}
            />
          )
        )}
      </section>
    </div>
  );
}

function OpenFile({ id, entry }: { id: string; entry: FileEntry }) {
  const { path, stamp, role } = entry;
  const { data, error } = useFetched<FileContent>(
    stamp && withPath(`/loops/${id}/file`, path),
    stamp,
  );
  const bytes = addressOf(`/loops/${id}/file/bytes`, { path, stamp });
  const movable = entry.movable;
  const heading = (
    <>
      <h2 class="clip">{shortName(path)}</h2>
      {role && <span class="tag">{role}</span>}
      <span class="grow" />
      {movable && (
        <>
          <Button bare label="Rename file" icon={Pencil} onClick={() => renameFile(id, path)} />
          <Button bare label="Delete file" icon={Trash2} onClick={() => deleteFile(id, path)} />
        </>
      )}
    </>
  );
  const text = data?.kind === "text" ? data : null;
  if (text || (draftOf(id, path) && (data || error || !stamp))) {
    return (
      <TextFile id={id} path={path} role={role} read={text}>
        {heading}
      </TextFile>
    );
  }
  return (
    <>
      <header class="bar">{heading}</header>
      {error && <Empty icon={FileQuestion} title="This file can't be read" text={error} />}
      {data?.kind === "image" && (
        <div class="picture">
          <img src={bytes} alt={path} />
        </div>
      )}
      {data?.kind === "other" && (
        <Empty
          icon={File}
          title="This file can't be edited here"
          text={`It isn't text, or it is too large (${number(entry.size)} bytes).`}
        >
          <a class="button" href={bytes} download>
            <Download size={14} /> Download
          </a>
        </Empty>
      )}
    </>
  );
}
