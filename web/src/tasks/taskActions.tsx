// What a person can do to a task. Each request names the version that was shown.

import { post } from "../actions";
import { call } from "../api";
import { taskName } from "../format";
import { begin } from "../longActions";
import { dialog, tell } from "../store";
import type { BoardTask, LoopSummary, TaskBoard, TaskRef } from "../types";
import { Field, FormDialog, type Values } from "../ui/dialogs";

export interface TaskText {
  title: string;
  description: string;
  acceptance_criteria: string[];
  depends_on: string[];
  check: string | null;
}

export function TaskFields({ task, sequence }: { task?: TaskText; sequence: boolean }) {
  return (
    <>
      <Field label="Title" name="title" value={task?.title} required />
      <Field label="Description" name="description" value={task?.description} rows={4} />
      <Field
        label="Acceptance criteria"
        name="criteria"
        value={task?.acceptance_criteria.join("\n")}
        rows={3}
        hint="One on each line."
      />
      <div class="columns">
        <Field
          label="Check"
          name="check"
          value={task?.check ?? ""}
          code
          hint="A command that passes once it is done."
        />
        {sequence ? (
          <small class="aside">
            This plan has no dependencies: its tasks go in order. Move a task to change that.
          </small>
        ) : (
          <Field
            label="Depends on"
            name="after"
            value={task?.depends_on.join(", ")}
            hint="Task ids, with commas between."
          />
        )}
      </div>
    </>
  );
}

export const typedTask = ({ text, lines }: Values): TaskText => ({
  title: text("title"),
  description: text("description"),
  acceptance_criteria: lines("criteria"),
  depends_on: text("after")
    .split(/[\s,]+/)
    .filter(Boolean),
  check: text("check"),
});

export async function addTask(loop: LoopSummary) {
  const { sequence } = await call<TaskBoard>("GET", `/loops/${loop.id}/tasks`);
  async function submit(values: Values) {
    const { id } = await post<TaskRef>(loop, "tasks", typedTask(values));
    tell(loop, `Added task ${id}.`);
  }
  dialog.value = (
    <FormDialog title="Add task" action="Add task" submit={submit}>
      <TaskFields sequence={sequence} />
    </FormDialog>
  );
}

export const change = (loop: LoopSummary, { row, version }: BoardTask, what: string, more = {}) =>
  post(loop, what, { task: row.id, version, ...more });

export function editTask(loop: LoopSummary, task: BoardTask, sequence: boolean) {
  const { row, description, criteria } = task;
  const shown: TaskText = {
    title: row.title,
    description,
    acceptance_criteria: criteria.map(({ text }) => text),
    depends_on: sequence ? [] : row.depends_on,
    check: row.check ?? "",
  };
  // A field can't hold everything as it is, such as a criterion of two lines: those that weren't
  // touched aren't sent.
  const flat = (value: unknown) => [value].flat().join("\n").trim().replace(/\r/g, "");
  async function submit(values: Values) {
    const changes = Object.entries(typedTask(values)).filter(([name, value]) => {
      const before = flat(shown[name as keyof TaskText]);
      return flat(value) !== (name === "check" ? before.replaceAll("\n", "") : before);
    });
    if (changes.length) await change(loop, task, "tasks/edit", Object.fromEntries(changes));
  }
  dialog.value = (
    <FormDialog title={`Edit task ${row.id}`} action="Save task" submit={submit}>
      <TaskFields task={shown} sequence={sequence} />
    </FormDialog>
  );
}

export function removeTask(loop: LoopSummary, task: BoardTask) {
  dialog.value = (
    <FormDialog
      title={`Remove task ${task.row.id}?`}
      text={`“${task.row.title}” is taken out of the plan. Work that landed for it stays. To keep its text, skip it instead.`}
      action="Remove"
      danger
      submit={async () => {
        await change(loop, task, "tasks/remove");
        tell(loop, `${taskName(task.row.id)} is removed.`);
      }}
    />
  );
}

/** A loop has one proposal at a time. */
export const Replaces = ({ loop }: { loop: LoopSummary }) =>
  loop.proposal_waits ? <p class="warning">This replaces the proposal that waits.</p> : null;

export function splitTask(loop: LoopSummary, { row }: BoardTask) {
  dialog.value = (
    <FormDialog
      title={`Cut up task ${row.id}?`}
      text={`A planner proposes smaller tasks in place of “${row.title}”. The plan changes only once you accept them.`}
      action="Plan it"
      submit={() => begin(loop, "plan", { split: row.id })}
    >
      <Replaces loop={loop} />
    </FormDialog>
  );
}

export function undoTask(loop: LoopSummary, { row, version }: BoardTask) {
  dialog.value = (
    <FormDialog
      title={`Undo task ${row.id}?`}
      text={`A commit that reverts “${row.title}” is checked by the gates and added to the loop's branch, and the task is opened again.`}
      action="Undo"
      danger
      submit={() => begin(loop, "undo", { task: row.id, version })}
    />
  );
}
