import { CircleCheck, CircleX } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, Refusal, withPath } from "../api";
import { type Basis, draftOf, keepDraft } from "../drafts";
import { MOD } from "../format";
import { attempt, dialog, reloadFiles, say } from "../store";
import type { FileContent, FileEntry, FileProblem, MergedText } from "../types";
import { Button, Keys, Notice, Said } from "../ui/basics";
import type { Editor } from "../ui/codemirror";
import { Diff } from "../ui/Diff";
import { close, Modal } from "../ui/dialogs";

interface Props {
  id: string;
  path: string;
  role: FileEntry["role"];
  read: FileContent | null; // null: the file has gone, and only unsaved text is left
  children: ComponentChildren; // the header's start
}

/** What commands can do to the file that is open. */
export const openFile: { save?: () => Promise<void>; focus?: () => void } = {};

export function TextFile({ id, path, role, read, children }: Props) {
  // A save or a merge tells of the disk sooner than the next reading does.
  const [known, setKnown] = useState<{ after: FileContent | null; content: FileContent }>();
  const disk = known?.after === read ? known.content : read;
  const draft = draftOf(id, path);
  const text = draft?.text ?? disk?.text ?? "";
  const [saving, setSaving] = useState(false);
  const [editor, setEditor] = useState<Editor>();
  const [problems, setProblems] = useState<FileProblem[]>();
  const holder = useRef<HTMLDivElement>(null);
  const latest = useRef({ read, disk, text });
  latest.current = { read, disk, text };
  const route = (end = "") => withPath(`/loops/${id}/file${end}`, path);
  const checkAt = route("/check");
  const learn = (content: FileContent) => setKnown({ after: latest.current.read, content });

  useEffect(() => {
    function edited(text: string, basis?: Basis) {
      const { disk } = latest.current;
      const from = basis ??
        draftOf(id, path) ?? { base: disk?.text ?? "", version: disk?.version ?? "" };
      keepDraft(id, path, text === disk?.text ? null : { ...from, text });
    }
    const opening = import("../ui/codemirror").then(({ openEditor }) => {
      const opened =
        holder.current && openEditor(holder.current, path, latest.current.text, edited);
      setEditor(opened ?? undefined);
      return opened;
    });
    return () => void opening.then((opened) => opened?.destroy());
  }, [id, path]);

  useLayoutEffect(() => editor?.show(text), [editor, text]);
  useEffect(() => {
    if (draft && draft.text === disk?.text) keepDraft(id, path, null);
  }, [id, path, draft, disk]);

  useEffect(() => {
    if (!role && !/\.(json|toml)$/.test(path)) return;
    let current = true;
    const timer = setTimeout(async () => {
      const found = await call<FileProblem[]>("POST", checkAt, { text }).catch(() => null);
      if (!current || !found) return;
      setProblems(found);
      editor?.mark(found);
    }, 250);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [editor, text, checkAt, role, path]);

  async function write(version: string | null) {
    const sent = draftOf(id, path)?.text;
    if (sent === undefined || saving) return;
    setSaving(true);
    try {
      const saved = await call<FileContent>("PUT", route(), { text: sent, version });
      const typed = draftOf(id, path)?.text ?? sent;
      learn(saved);
      const rest = { text: typed, base: saved.text, version: saved.version };
      keepDraft(id, path, typed === sent ? null : rest);
      if (!version) await reloadFiles(id);
    } catch (fault) {
      if (!(fault instanceof Refusal && fault.status === 412)) throw fault;
      await compare();
    } finally {
      setSaving(false);
    }
  }
  const save = () => write(disk && (draftOf(id, path)?.version ?? null));

  /** Put other text in the editor. Undo brings back what was there. */
  function replace(text: string, over: FileContent) {
    close();
    learn(over);
    const to = { base: over.text, version: over.version };
    const { base, version } = draftOf(id, path) ?? to;
    editor?.show(text, { from: { base, version }, to });
    keepDraft(id, path, text === over.text ? null : { ...to, text });
  }

  async function compare() {
    const mine = draftOf(id, path);
    if (!mine) return;
    const merged = await call<MergedText>("POST", route("/merge"), {
      base: mine.base,
      text: mine.text,
    });
    function merge() {
      replace(merged.text, merged.disk);
      say(
        merged.clean ? "Merged. Look it over, then save." : "Settle the marked lines, then save.",
      );
    }
    dialog.value = (
      <Modal label="Changed on disk" look="wide" light>
        <div class="fields">
          <h2>{path} changed on disk</h2>
          <p class="faint">
            Nothing was saved. This is what changed while you were editing
            {merged.clean ? "; it merges cleanly with your text." : "; it overlaps with your text."}
          </p>
          <Diff diff={merged.diff} name={path} />
        </div>
        <footer>
          <Button label="Cancel" onClick={close} />
          <Button label="Discard mine" onClick={() => replace(merged.disk.text, merged.disk)} />
          <Button
            label="Overwrite with mine"
            onClick={() => close() ?? write(merged.disk.version)}
          />
          <Button label="Merge both" look="primary" onClick={merge} />
        </footer>
      </Modal>
    );
  }

  useLayoutEffect(() => {
    Object.assign(openFile, { save: () => attempt(save), focus: editor?.focus });
    return () => void Object.assign(openFile, { save: undefined, focus: undefined });
  });

  const problem = problems?.[0];
  const discard = () => (disk ? replace(disk.text, disk) : keepDraft(id, path, null));
  return (
    <>
      <header class="bar">
        {children}
        {draft && <Button label="Discard" look="quiet" onClick={discard} />}
        <Button label="Save" look={draft && "primary"} disabled={!draft} onClick={save} />
      </header>
      {!disk && (
        <Notice tone="warning" text="This file is gone from the disk. Save to put it back." />
      )}
      {disk && draft && draft.version !== disk.version && !saving && (
        <Notice tone="warning" text="This file changed on disk while you were editing it.">
          <Button label="Compare" onClick={compare} />
        </Notice>
      )}
      <div class="editor" ref={holder} />
      <footer class="statusline" aria-live="polite">
        {problem ? (
          <button type="button" class="problem" onClick={() => editor?.goTo(problem.line)}>
            <CircleX size={13} />
            <span>
              Line {problem.line}: <Said text={problem.message} />
            </span>
          </button>
        ) : (
          problems &&
          (role === "plan" || role === "settings") && (
            <span class="row">
              <CircleCheck size={13} class="good" /> No problems
            </span>
          )
        )}
        <span class="grow" />
        <span class="row fixed">
          {draft ? "Unsaved" : "Saved"}
          {draft && <Keys keys={`${MOD} S`} />}
        </span>
      </footer>
    </>
  );
}
