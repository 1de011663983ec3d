import { call, withPath } from "./api";
import { draftOf, keepDraft, moveDraft } from "./drafts";
import { count } from "./format";
import { attempt, dialog, go, link, loops, reloadFiles, tell } from "./store";
import { Field, FormDialog, type Values } from "./ui/dialogs";

const MOST_BYTES = 10_000_000; // the server's limit; it hangs up on more, before saying why
const MOST_FILES = 500;
const at = (id: string, path: string, end = "") => withPath(`/loops/${id}/file${end}`, path);

async function show(id: string, path: string) {
  await reloadFiles(id);
  go(link(id, "files", path));
}

export function newFile(id: string) {
  async function submit({ text }: Values) {
    await call("PUT", at(id, text("name")), { text: "" });
    await show(id, text("name"));
  }
  dialog.value = (
    <FormDialog
      title="New file"
      text="The agent gets a copy of every file in the loop's folder."
      action="Create"
      submit={submit}
    >
      <Field label="Name" name="name" placeholder="notes/design.md" required />
    </FormDialog>
  );
}

export function renameFile(id: string, path: string) {
  async function submit({ text }: Values) {
    if (text("name") === path) return;
    if (draftOf(id, text("name")))
      throw new Error(`${text("name")} has unsaved text. Save or discard that first.`);
    await call("POST", at(id, path, "/rename"), { to: text("name") });
    moveDraft(id, path, id, text("name"));
    await show(id, text("name"));
  }
  dialog.value = (
    <FormDialog title="Rename file" action="Rename" submit={submit}>
      <Field label="Name" name="name" value={path} required />
    </FormDialog>
  );
}

export function deleteFile(id: string, path: string) {
  async function submit() {
    await call("DELETE", at(id, path));
    keepDraft(id, path, null);
    await show(id, "");
  }
  dialog.value = (
    <FormDialog
      title={`Delete ${path}?`}
      text="It is removed from the disk, with any unsaved text."
      action="Delete"
      danger
      submit={submit}
    />
  );
}

async function uploadOne(id: string, path: string, file: File) {
  if (file.size > MOST_BYTES) throw new Error(`${path} is over the limit of 10 MB.`);
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${path} can't be read. It may have been moved, or not be a file.`);
  });
  await call("PUT", at(id, path, "/bytes"), new Blob([bytes]));
}

async function upload(id: string, chosen: [path: string, file: File][]) {
  const added: string[] = [];
  for (const [path, file] of chosen) {
    await attempt(() => uploadOne(id, path, file).then(() => added.push(path)));
  }
  const [last, loop] = [added.at(-1), loops.value?.find((one) => one.id === id)];
  if (!last || !loop) return;
  await show(id, last);
  tell(loop, `Added ${added.length > 1 ? count(added.length, "file") : last}.`);
}

/** Add the files in a folder to `found`, except hidden ones such as .git and .DS_Store. */
async function gather(entry: FileSystemEntry, found: [string, File][]) {
  if (found.length > MOST_FILES)
    throw new Error(`Nothing was added: drop at most ${MOST_FILES} files at once.`);
  if (entry.isFile) {
    const file = await new Promise<File>((done, failed) =>
      (entry as FileSystemFileEntry).file(done, failed),
    );
    found.push([entry.fullPath.slice(1), file]);
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const more = () =>
    new Promise<FileSystemEntry[]>((done, failed) => reader.readEntries(done, failed));
  for (let batch = await more(); batch.length; batch = await more()) {
    for (const inner of batch) if (!inner.name.startsWith(".")) await gather(inner, found);
  }
}

export async function uploadDropped(id: string, { items }: DataTransfer) {
  // The items can be read only before the first await.
  const dropped = [...items].map((item) => ({
    entry: item.webkitGetAsEntry(),
    file: item.getAsFile(),
  }));
  const found: [string, File][] = [];
  for (const { entry, file } of dropped) {
    if (entry?.isDirectory) await gather(entry, found);
    else if (file) found.push([file.name, file]);
  }
  if (!found.length) throw new Error("Nothing was added: the folder has no files but hidden ones.");
  await upload(id, found);
}

export function chooseFiles(id: string) {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  input.onchange = () =>
    upload(
      id,
      [...(input.files ?? [])].map((file) => [file.name, file]),
    );
  input.click();
}
