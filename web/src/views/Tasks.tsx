import {
  Circle,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CirclePause,
  CircleSlash,
  ListChecks,
  Plus,
  RotateCcw,
  Undo2,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { addTask, post, undo } from "../actions";
import { count, dollars } from "../format";
import { link } from "../store";
import type { LoopSummary, Status, TaskRow } from "../types";
import { Badge, Button, Empty } from "../ui/basics";
import { useFetched } from "../ui/fetched";
import { NeedCard } from "./Inbox";

const PAGE = 300;
const ICONS = {
  open: Circle,
  done: CircleCheck,
  running: CircleDot,
  parked: CirclePause,
  blocked: CircleSlash,
  skipped: CircleDashed,
};

function TaskItem({ loop, task, done }: { loop: LoopSummary; task: TaskRow; done: Set<string> }) {
  const Icon = ICONS[task.status];
  const mark = (done: boolean) => post(loop, "mark", { task: task.id, done });
  const stage = loop.jobs > 1 && loop.underway.find((one) => one.task.id === task.id)?.stage;
  const limits = [
    task.max_attempts && count(task.max_attempts, "attempt"),
    task.max_cost_usd && dollars(task.max_cost_usd),
  ]
    .filter(Boolean)
    .join(" and ");
  return (
    <li class={`task is-${task.status}`}>
      <Icon size={16} class="state" />
      <span class="id code clip">{task.id}</span>
      <div class="grow">
        <div class="title">{task.title}</div>
        {task.reason && <small class="warning">{task.reason}</small>}
      </div>
      <span class="row wrap needs">
        {task.kind !== "work" && <span class="tag kind">{task.kind}</span>}
        {task.check && (
          <span class="tag" title={task.check}>
            has a check
          </span>
        )}
        {task.gates.length > 0 && (
          <span class="tag" title={task.gates.join("\n")}>
            {count(task.gates.length, "gate")}
          </span>
        )}
        {limits && <span class="tag">at most {limits}</span>}
        {task.depends_on.map((id) => (
          <span key={id} class={`tag ${done.has(id) ? "" : "unmet"}`}>
            {done.has(id) ? "after" : "waits for"} {id}
          </span>
        ))}
      </span>
      <span class="standing">
        <Badge kind={stage || task.status} />
      </span>
      <span class="row actions">
        {task.status === "done" ? (
          <>
            <Button bare label={`Reopen ${task.id}`} icon={RotateCcw} onClick={() => mark(false)} />
            <Button bare label={`Undo ${task.id}`} icon={Undo2} onClick={() => undo(loop, task)} />
          </>
        ) : (
          <Button
            bare
            label={`Mark ${task.id} done`}
            icon={CircleCheck}
            onClick={() => mark(true)}
          />
        )}
      </span>
    </li>
  );
}

export function Tasks({ loop }: { loop: LoopSummary }) {
  const { data, error } = useFetched<Status>(`/loops/${loop.id}`, loop.revision);
  const [most, setMost] = useState(PAGE);
  if (error || loop.problem) {
    const text = error ?? "Fix the fault in Files, where its line is marked.";
    return (
      <Empty icon={ListChecks} title="The tasks can't be read" text={text}>
        <a class="button" href={link(loop.id, "files")}>
          Go to Files
        </a>
      </Empty>
    );
  }
  const tasks = data?.tasks ?? [];
  const done = new Set(tasks.filter((task) => task.status === "done").map((task) => task.id));
  return (
    <div class="page">
      {loop.needs.slice(0, 10).map((need) => (
        <NeedCard key={need.task.id} loop={loop} need={need} />
      ))}
      <div class="row">
        <h2 class="grow">Plan</h2>
        <Button label="Add task" icon={Plus} onClick={() => addTask(loop)} />
      </div>
      {data && (
        <ul class="card" aria-label="Tasks">
          {tasks.slice(0, most).map((task) => (
            <TaskItem key={task.id} loop={loop} task={task} done={done} />
          ))}
        </ul>
      )}
      {tasks.length > most && <Button label="Show more" onClick={() => setMost(most + PAGE)} />}
    </div>
  );
}
