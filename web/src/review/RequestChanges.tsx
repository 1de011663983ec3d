import { Trash2 } from "lucide-preact";
import { post, start } from "../actions";
import { call } from "../api";
import { dialog, tell } from "../store";
import type { LoopSummary, TaskChanges, TaskRef } from "../types";
import { Button } from "../ui/basics";
import { Field, FormDialog, type Values } from "../ui/dialogs";
import { linesOf } from "./CommentBox";
import { type Comment, commentsIn, dropComments, editing, unsentIn } from "./marks";

interface ChoiceProps {
  name: string;
  label: string;
  tasks: TaskRef[];
  chosen?: string;
}

function TaskChoice({ name, label, tasks, chosen }: ChoiceProps) {
  const ordered = tasks.toSorted((a, b) => Number(b.id === chosen) - Number(a.id === chosen));
  return (
    <select name={name} aria-label={label}>
      {!chosen && <option value="">Choose a task</option>}
      {ordered.map(({ id, title }) => (
        <option key={id} value={id}>
          {id} {title}
        </option>
      ))}
    </select>
  );
}

interface Props {
  loop: LoopSummary;
  tasks: TaskRef[];
  writers: Map<string, string | undefined>; // each comment's task
  shown?: string;
}

function RequestChanges({ loop, tasks, writers, shown }: Props) {
  const comments = commentsIn(loop.id).filter(({ id }) => writers.has(id));
  const running = loop.status === "running";
  async function submit({ text }: Values) {
    const taskOf = ({ id }: Comment) => text(`task ${id}`);
    const asked = new Set([...comments.map(taskOf), ...(text("note") ? [text("task")] : [])]);
    if (!asked.size) throw new Error("Write a note, or comment on a line first.");
    if (asked.has("")) throw new Error("Choose the task that should make each change.");
    // The note goes last, so that it is never sent twice if another request is refused.
    if (text("note")) asked.delete(text("task")) && asked.add(text("task"));
    for (const task of asked) {
      const own = comments.filter((comment) => taskOf(comment) === task);
      const note = task === text("task") ? text("note") : "";
      await post(loop, "revise", { task, text: note, comments: own });
      dropComments(
        loop.id,
        own.map(({ id }) => id),
      );
    }
    tell(loop, `Opened again, with your request: ${[...asked].join(", ")}.`);
    if (text("run")) await start(loop);
  }
  return (
    <FormDialog
      title="Request changes"
      text="Each comment goes to the task that wrote its lines. That task opens again, and its next attempt is told what you wrote."
      action="Request changes"
      submit={submit}
    >
      {comments.map((comment) => {
        const place = `${comment.path}, ${linesOf(comment)}`;
        return (
          <div key={comment.id} class="card stack requested">
            <div class="row">
              <small class="grow clip">{place}</small>
              <Button
                bare
                label={`Delete the comment on ${place}`}
                icon={Trash2}
                onClick={() => dropComments(loop.id, [comment.id])}
              />
            </div>
            {comment.quote.trim() && <code class="clip">{comment.quote.trim()}</code>}
            <p class="said">{comment.text}</p>
            <TaskChoice
              name={`task ${comment.id}`}
              label={`Task for ${place}`}
              tasks={tasks}
              chosen={writers.get(comment.id)}
            />
          </div>
        );
      })}
      <div class="field">
        <Field
          label={comments.length ? "Anything else" : "What should change"}
          name="note"
          rows={2}
        />
        <TaskChoice name="task" label="Task for the note" tasks={tasks} chosen={shown} />
      </div>
      {!running && (
        <label class="choice">
          <input type="checkbox" name="run" defaultChecked /> Run the loop now
        </label>
      )}
    </FormDialog>
  );
}

/** `shown` is the task that is being reviewed, if one is. */
export async function requestChanges(loop: LoopSummary, work: TaskChanges[], shown?: string) {
  editing.value = "";
  const comments = unsentIn(loop.id);
  const found = await call<(TaskRef | null)[]>("POST", `/loops/${loop.id}/comments/tasks`, {
    comments,
  });
  const known = [...found.flatMap((task) => task ?? []), ...work.map(({ task }) => task)];
  const tasks = [...new Map(known.map((task) => [task.id, task])).values()];
  const usual = shown ?? (tasks.length === 1 ? tasks[0] : found[0])?.id;
  const writers = new Map(comments.map(({ id }, n) => [id, found[n]?.id ?? usual]));
  dialog.value = <RequestChanges loop={loop} tasks={tasks} writers={writers} shown={usual} />;
}
