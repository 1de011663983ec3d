// What a person can do to a loop. Buttons, the palette and shortcuts all come here.

import { signal } from "@preact/signals";
import { call } from "./api";
import { draftPaths, keepDraft, moveDraft } from "./drafts";
import { count, taskName } from "./format";
import { begin, underWay } from "./longActions";
import { moveMarks, unsentIn } from "./review/marks";
import { dialog, go, link, logOpen, reload, tell } from "./store";
import type { LoopSummary, WaitingTask } from "./types";
import { Field, FormDialog, type Values } from "./ui/dialogs";

export async function post<T = null>(loop: LoopSummary, what: string, body: object = {}) {
  const answer = await call<T>("POST", `/loops/${loop.id}/${what}`, body);
  await reload();
  return answer;
}

/** The ids of the loops that were asked to run, and haven't started yet. */
export const starting = signal<string[]>([]);

export async function run(loop: LoopSummary, how: { again?: boolean; once?: boolean } = {}) {
  if (starting.value.includes(loop.id)) return;
  starting.value = [...starting.value, loop.id];
  await post(loop, "run", how).finally(() => {
    starting.value = starting.value.filter((id) => id !== loop.id);
  });
  logOpen.value = true;
  const unsaved = draftPaths(loop.id).length;
  if (unsaved) tell(loop, `It runs on what is saved; you have ${count(unsaved, "unsaved file")}.`);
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
  const after = loop.jobs > 1 ? "the iterations under way" : "this iteration";
  if (!now) tell(loop, `It will stop after ${after}.`);
}

export const keepRunning = (loop: LoopSummary) => post(loop, "keep-running");

export async function checkSetUp(loop: { id: string }) {
  await begin(loop, "checkup");
  go(link(loop.id, "tasks"));
}

export const markReviewed = (loop: LoopSummary) => post(loop, "reviewed");

export async function runExample() {
  const { id } = await call<LoopSummary>("POST", "/demo");
  await reload();
  logOpen.value = true;
  go(link(id, "timeline"));
}

export function steer(loop: LoopSummary, task?: string) {
  const prompt = `next prompt${task ? ` of ${taskName(task, "task")}` : ""}`;
  async function submit({ text }: Values) {
    await post(loop, "steer", { text: text("note"), task });
    tell(loop, `The ${prompt} will carry your note.`);
  }
  dialog.value = (
    <FormDialog
      title={`Steer ${loop.loop}`}
      text={`Your note goes into the ${prompt}, once.`}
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

/** Move what this browser keeps for a loop to its new id, or with none, drop it. */
function moveUnsent(id: string, to?: string) {
  for (const path of draftPaths(id)) {
    if (to) moveDraft(id, path, to, path);
    else keepDraft(id, path, null);
  }
  moveMarks(id, to);
  for (const [key, reply] of Object.entries(localStorage)) {
    if (!key.startsWith(`reply ${id} `)) continue;
    localStorage.removeItem(key);
    if (to) localStorage.setItem(key.replace(id, to), reply);
  }
}

export function rename(loop: LoopSummary) {
  async function submit({ text }: Values) {
    if (text("name") === loop.loop) return;
    const { id } = await post<LoopSummary>(loop, "rename", { name: text("name") });
    moveUnsent(loop.id, id);
    go(link(id));
  }
  dialog.value = (
    <FormDialog title="Rename loop" action="Rename" submit={submit}>
      <Field label="Name" name="name" value={loop.loop} required />
    </FormDialog>
  );
}

export async function remove(loop: LoopSummary) {
  const action = underWay(loop);
  if (action) throw new Error(`${action.title} is under way. Let it end, or cancel it.`);
  if (loop.status === "running") throw new Error(`${loop.loop} is running. Stop it first.`);
  const atRisk = () => call<string[]>("GET", `/loops/${loop.id}/unmerged`);
  const unmerged = await atRisk();
  const losses = [...unmerged, ...draftPaths(loop.id).map((path) => `unsaved text for ${path}`)];
  const comments = unsentIn(loop.id).length;
  if (comments) losses.push(count(comments, "unsent comment"));
  async function submit({ text }: Values) {
    // Work may have arrived while the question was open, and nobody has agreed to drop that.
    if ((await atRisk()).some((work) => !unmerged.includes(work))) {
      await remove(loop);
      throw new Error("Nothing was deleted: the loop has new work. Look again.");
    }
    await call("DELETE", `/loops/${loop.id}?force=${Boolean(text("force"))}`);
    moveUnsent(loop.id);
    await reload();
    go("#/");
  }
  dialog.value = (
    <FormDialog
      title={`Delete ${loop.loop}?`}
      text={`This is the loop in \`${loop.repository}\`. Its folder, history and branch are removed for good.`}
      action="Delete"
      danger
      submit={submit}
    >
      {losses.length > 0 && (
        <>
          <ul class="bullets">
            {losses.map((loss) => (
              <li key={loss}>{loss}</li>
            ))}
          </ul>
          <label class="choice" key={losses.join()}>
            <input type="checkbox" name="force" required />
            Also drop these, which are kept nowhere else
          </label>
        </>
      )}
    </FormDialog>
  );
}

export const sync = (loop: LoopSummary) => begin(loop, "sync");

export const giveUpSync = (loop: LoopSummary) =>
  call("DELETE", `/loops/${loop.id}/sync`).then(reload);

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

export const approve = (loop: LoopSummary, { task: { id: task }, candidate }: WaitingTask) =>
  begin(loop, "approve", { task, candidate });
