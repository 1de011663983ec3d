import {
  ArrowDown,
  ArrowUp,
  ArrowUpToLine,
  ChevronRight,
  Circle,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CirclePause,
  CircleSlash,
  MessageSquare,
  Pencil,
  RotateCcw,
  Scissors,
  SkipForward,
  Trash2,
  Undo2,
  X,
} from "lucide-preact";
import { giveUpSync, steer } from "../actions";
import { capital, count, dollars, taskName } from "../format";
import { CriteriaList, shownBy } from "../review/Evidence";
import type { BoardTask, LoopSummary, Proof, TaskBoard } from "../types";
import { Badge, Button, Notice, Said } from "../ui/basics";
import { change, editTask, removeTask, splitTask, undoTask } from "./taskActions";

const SYNC = "sync"; // the id of the task that settles a merge into the loop's branch
const ICONS = {
  open: Circle,
  done: CircleCheck,
  running: CircleDot,
  parked: CirclePause,
  blocked: CircleSlash,
  skipped: CircleDashed,
};
const LEVELS = {
  tested: "Tests or gates show that it was done.",
  reviewed: "A fresh reviewer confirmed each criterion.",
  approved: "A person approved it.",
  claimed: "There is only the agent's word, and that nothing broke.",
};

interface Props {
  loop: LoopSummary;
  board: TaskBoard;
  task: BoardTask;
}

function Evidence({ proof }: { proof: Proof }) {
  return (
    <div>
      <h3 class="label">Proof</h3>
      <p>{LEVELS[proof.level]}</p>
      <ul class="bullets faint">
        {shownBy(proof).map((line) => (
          <li key={line}>
            <Said text={line} />
          </li>
        ))}
      </ul>
    </div>
  );
}

function Edits({ loop, board, task }: Props) {
  const { id, status } = task.row;
  const planned = board.tasks.filter((one) => one.in_plan);
  const [before, after] = [-1, 1].map((by) => planned[planned.indexOf(task) + by]?.row.id);
  const move = (to: object) => change(loop, task, "tasks/move", to);
  return (
    <>
      <Button label="Edit" icon={Pencil} onClick={() => editTask(loop, task, board.sequence)} />
      <Button label="Move up" icon={ArrowUp} disabled={!before} onClick={() => move({ before })} />
      <Button
        label="Move down"
        icon={ArrowDown}
        disabled={!after}
        onClick={() => move({ after })}
      />
      {status === "open" && board.next !== id && (
        <Button label="Move to the front" icon={ArrowUpToLine} onClick={() => move({})} />
      )}
      {status !== "done" && status !== "skipped" && (
        <Button label="Skip" icon={SkipForward} onClick={() => change(loop, task, "tasks/skip")} />
      )}
      <Button label="Remove" icon={Trash2} onClick={() => removeTask(loop, task)} />
    </>
  );
}

function Details({ loop, board, task }: Props) {
  const { row, description, criteria, proof } = task;
  const editable = board.in_a_file && task.in_plan;
  const forAgent =
    row.kind === "work" && !row.for_person && row.status !== "done" && row.status !== "skipped";
  const commands = [...(row.check ? [row.check] : []), ...row.gates];
  return (
    <div class="stack details">
      {description && (
        <p class="said">
          <Said text={description} />
        </p>
      )}
      <div>
        <h3 class="label">{criteria.length ? "Acceptance criteria" : "No acceptance criteria"}</h3>
        {criteria.length > 0 && <CriteriaList criteria={criteria} />}
      </div>
      {commands.length > 0 && (
        <div>
          <h3 class="label">Must pass</h3>
          {commands.map((command) => (
            <p key={command} class="said">
              <code>{command}</code>
            </p>
          ))}
        </div>
      )}
      {proof && <Evidence proof={proof} />}
      <div class="row wrap">
        {editable && <Edits loop={loop} board={board} task={task} />}
        {forAgent && (
          <Button label="Give a hint" icon={MessageSquare} onClick={() => steer(loop, row.id)} />
        )}
        {forAgent && editable && (
          <Button label="Cut up" icon={Scissors} onClick={() => splitTask(loop, task)} />
        )}
        {!task.in_plan && row.id === SYNC && (
          <Button label="Give up the merge" icon={X} onClick={() => giveUpSync(loop)} />
        )}
      </div>
    </div>
  );
}

function Tags({ task: { row, proof }, done }: { task: BoardTask; done: Set<string> }) {
  const limits = [
    row.max_attempts && count(row.max_attempts, "attempt"),
    row.max_cost_usd && dollars(row.max_cost_usd),
  ]
    .filter(Boolean)
    .join(" and ");
  return (
    <>
      {row.kind !== "work" && <span class="tag kind">{row.kind}</span>}
      {row.for_person && <span class="tag">for a person</span>}
      {row.check && <span class="tag">has a check</span>}
      {row.gates.length > 0 && <span class="tag">{count(row.gates.length, "gate")}</span>}
      {limits && <span class="tag">at most {limits}</span>}
      {row.depends_on.map((id) => (
        <span key={id} class={`tag ${done.has(id) ? "" : "unmet"}`}>
          {done.has(id) ? "after" : "waits for"} {taskName(id, "task")}
        </span>
      ))}
      {proof && (
        <span class={`tag level ${proof.level}`} title={LEVELS[proof.level]}>
          {proof.level}
        </span>
      )}
    </>
  );
}

interface ItemProps extends Props {
  done: Set<string>;
  open: boolean;
  toggle: () => void;
}

export function TaskItem({ done, open, toggle, ...props }: ItemProps) {
  const { loop, board, task } = props;
  const { id, status, title, reason } = task.row;
  const Icon = ICONS[status];
  const mark = (done: boolean) => change(loop, task, "mark", { done });
  const stage = loop.jobs > 1 && loop.underway.find((one) => one.task.id === id)?.stage;
  const closed = status !== "open" && status !== "running";
  const markable = task.in_plan && !board.goal;
  return (
    <li class={`is-${status}`}>
      <div class="task">
        <button type="button" class="row grow opener" aria-expanded={open} onClick={toggle}>
          <ChevronRight size={14} class="faint turns" />
          <Icon size={16} class="state" />
          <span class="id code clip">{id}</span>
          <span class="grow">
            <span class="title">{title}</span>
            {reason && (
              <small class="warning">
                <Said text={capital(reason)} />
              </small>
            )}
          </span>
        </button>
        <span class="row wrap needs">
          {board.next === id && !board.goal && <span class="pill">Next</span>}
          <Tags task={task} done={done} />
        </span>
        <span class="standing">
          <Badge kind={stage || status} />
        </span>
        <span class="row actions">
          {closed && markable && (
            <Button bare label={`Reopen ${id}`} icon={RotateCcw} onClick={() => mark(false)} />
          )}
          {status === "done" ? (
            <Button
              key="undo"
              bare
              label={`Undo ${id}`}
              icon={Undo2}
              onClick={() => undoTask(loop, task)}
            />
          ) : (
            markable && (
              <Button
                key="done"
                bare
                label={`Mark ${id} done`}
                icon={CircleCheck}
                onClick={() => mark(true)}
              />
            )
          )}
        </span>
      </div>
      {task.was && (
        <Notice tone="warning" text={`Is this the task that was called “${task.was}”?`}>
          <Button label="Keep its history" onClick={() => change(loop, task, "tasks/keep")} />
          <Button label="Reopen" onClick={() => mark(false)} />
        </Notice>
      )}
      {open && <Details {...props} />}
    </li>
  );
}
