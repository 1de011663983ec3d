// What a person can do to a loop. Buttons, the palette and shortcuts all come here.

import { call } from "./api";
import { draftPaths, keepDraft, moveDraft } from "./drafts";
import { count, lastPart } from "./format";
import { begin } from "./longActions";
import { dialog, go, link, logOpen, reload, say } from "./store";
import type { LoopSummary, TaskRef, TaskRow, WaitingTask } from "./types";
import { Field, FormDialog, type Values } from "./ui/dialogs";

export async function post<T = null>(loop: LoopSummary, what: string, body: object = {}) {
  const answer = await call<T>("POST", `/loops/${loop.id}/${what}`, body);
  await reload();
  return answer;
}

export async function run(loop: LoopSummary, how: { again?: boolean; once?: boolean } = {}) {
  await post(loop, "run", how);
  logOpen.value = true;
  const unsaved = draftPaths(loop.id).length;
  if (unsaved) say(`It runs on what is saved; you have ${count(unsaved, "unsaved file")}.`);
}

/** Flags are never saved, so going on with the last run's is a choice that is put each time. */
export function start(loop: LoopSummary) {
  if (!loop.again) return run(loop);
  dialog.value = (
    <FormDialog
      title={`Run ${loop.loop}`}
      text="The last run was started with flags."
      action="Run"
      submit={({ text }) => run(loop, { again: text("how") === "again" })}
    >
      <label class="choice">
        <input type="radio" name="how" value="again" defaultChecked />
        <span>
          With the same flags
          <code>{loop.again}</code>
        </span>
      </label>
      <label class="choice">
        <input type="radio" name="how" value="plain" />
        <span>With the loop's settings alone</span>
      </label>
    </FormDialog>
  );
}

export async function stop(loop: LoopSummary, now = true) {
  await post(loop, "stop", { now });
  if (!now)
    say(
      `${loop.loop} will stop after ${loop.jobs > 1 ? "the iterations under way" : "this iteration"}.`,
    );
}

export const markReviewed = (loop: LoopSummary) => post(loop, "reviewed");

export async function runExample() {
  const { id } = await call<LoopSummary>("POST", "/demo");
  await reload();
  logOpen.value = true;
  go(link(id, "timeline"));
}

export function steer(loop: LoopSummary) {
  async function submit({ text }: Values) {
    await post(loop, "steer", { text: text("note") });
    say("The next prompt will carry it.");
  }
  dialog.value = (
    <FormDialog
      title={`Steer ${loop.loop}`}
      text="Your note goes into the next prompt, once."
      action="Send"
      submit={submit}
    >
      <Field
        label="Note"
        name="note"
        rows={4}
        placeholder="Use the retry helper in net.py"
        required
      />
    </FormDialog>
  );
}

export function rename(loop: LoopSummary) {
  async function submit({ text }: Values) {
    if (text("name") === loop.loop) return;
    const { id } = await post<LoopSummary>(loop, "rename", { name: text("name") });
    for (const path of draftPaths(loop.id)) moveDraft(loop.id, path, id, path);
    go(link(id));
  }
  dialog.value = (
    <FormDialog title="Rename loop" action="Rename" submit={submit}>
      <Field label="Name" name="name" value={loop.loop} required />
    </FormDialog>
  );
}

export async function remove(loop: LoopSummary) {
  if (loop.status === "running") throw new Error(`${loop.loop} is running. Stop it first.`);
  const atRisk = () => call<string[]>("GET", `/loops/${loop.id}/unmerged`);
  const unmerged = await atRisk();
  async function submit({ text }: Values) {
    // Work may have arrived while the question was open, and nobody has agreed to drop that.
    if ((await atRisk()).some((work) => !unmerged.includes(work))) {
      await remove(loop);
      throw new Error("Nothing was deleted: the loop has new work. Look again.");
    }
    await call("DELETE", `/loops/${loop.id}?force=${Boolean(text("force"))}`);
    for (const path of draftPaths(loop.id)) keepDraft(loop.id, path, null);
    await reload();
    go("#/");
  }
  dialog.value = (
    <FormDialog
      title={`Delete ${loop.loop}?`}
      text="Its folder, history, branch and unsaved text are removed for good."
      action="Delete"
      danger
      submit={submit}
    >
      {unmerged.length > 0 && (
        <label class="choice" key={unmerged.join()}>
          <input type="checkbox" name="force" required />
          Also drop what is kept nowhere else: {unmerged.join("; ")}
        </label>
      )}
    </FormDialog>
  );
}

export function merge(loop: LoopSummary) {
  const submit = () => begin(loop, "merge");
  dialog.value = (
    <FormDialog
      title={`Merge ${loop.loop}?`}
      text={`Its work goes into the branch that is checked out in ${lastPart(loop.repository)}, once the gates pass on the result. Your uncommitted changes stay as they are.`}
      action="Merge"
      submit={submit}
    />
  );
}

export const sync = (loop: LoopSummary) => begin(loop, "sync");

export function pullRequest(loop: LoopSummary) {
  const submit = ({ text }: Values) => begin(loop, "pull-request", { draft: !!text("draft") });
  dialog.value = (
    <FormDialog
      title={`Open a pull request for ${loop.loop}?`}
      text="Its branch is pushed, and its report becomes the description. One that is open already is updated. This can't be cancelled once it has begun."
      action="Push and open"
      submit={submit}
    >
      <label class="choice">
        <input type="checkbox" name="draft" /> As a draft
      </label>
    </FormDialog>
  );
}

export function undo(loop: LoopSummary, task: TaskRow) {
  const submit = () => begin(loop, "undo", { task: task.id });
  dialog.value = (
    <FormDialog
      title={`Undo ${task.id}?`}
      text={`A commit that reverts “${task.title}” is checked by the gates and added to the loop's branch, and the task is opened again.`}
      action="Undo"
      danger
      submit={submit}
    />
  );
}

export const approve = (loop: LoopSummary, { task: { id: task }, candidate }: WaitingTask) =>
  begin(loop, "approve", { task, candidate });

export function addTask(loop: LoopSummary) {
  async function submit({ text, lines }: Values) {
    const { id } = await post<TaskRef>(loop, "tasks", {
      title: text("title"),
      description: text("description"),
      acceptance_criteria: lines("criteria"),
      depends_on: text("after")
        .split(/[\s,]+/)
        .filter(Boolean),
      check: text("check"),
    });
    say(`Added task ${id}.`);
  }
  dialog.value = (
    <FormDialog title="Add task" action="Add task" submit={submit}>
      <Field label="Title" name="title" required />
      <Field label="Description" name="description" rows={3} />
      <Field label="Acceptance criteria" name="criteria" rows={2} hint="One on each line." />
      <div class="columns">
        <Field label="Depends on" name="after" hint="Task ids, with commas between." />
        <Field label="Check" name="check" code hint="A command that passes once it is done." />
      </div>
    </FormDialog>
  );
}
