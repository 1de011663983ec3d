import { Lightbulb, ListChecks, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { ended, underWay } from "../longActions";
import { Checkup } from "../start/Checkup";
import { planFromIdea } from "../start/NewLoop";
import { ProposalCard } from "../start/ProposalCard";
import { link } from "../store";
import type { BoardTask, LoopSummary, Planning, TaskBoard } from "../types";
import { Button, Empty, Notice } from "../ui/basics";
import { useFetched } from "../ui/fetched";
import { NeedCard } from "../views/Inbox";
import { TaskItem } from "./TaskItem";
import { addTask } from "./taskActions";

const PAGE = 300;

function TaskList({ loop, board }: { loop: LoopSummary; board: TaskBoard }) {
  const { tasks } = board;
  const [most, setMost] = useState(PAGE);
  // By title, since an id may be only a position, which a move changes.
  const [opened, setOpened] = useState<Record<string, boolean>>({});
  const isOpen = ({ row }: BoardTask) => opened[row.title] ?? opened[""] ?? board.goal;
  const done = new Set(tasks.flatMap(({ row }) => (row.status === "done" ? row.id : [])));
  const all = tasks.every(isOpen);
  return (
    <>
      <div class="row wrap">
        <h2 class="grow">{board.goal ? "Goal" : "Plan"}</h2>
        {tasks.length > 1 && (
          <Button
            label={all ? "Hide details" : "Show details"}
            look="quiet"
            onClick={() => setOpened({ "": !all })}
          />
        )}
        {board.in_a_file && (
          <Button label="Plan from an idea" icon={Lightbulb} onClick={() => planFromIdea(loop)} />
        )}
        {!board.goal && <Button label="Add task" icon={Plus} onClick={() => addTask(loop)} />}
      </div>
      {board.doubts.map((doubt) => (
        <Notice key={doubt} tone="warning" text={doubt} />
      ))}
      <ul class="card tasks" aria-label="Tasks">
        {tasks.slice(0, most).map((task) => (
          <TaskItem
            key={`${task.row.id} ${task.row.title}`}
            {...{ loop, board, task, done }}
            open={isOpen(task)}
            toggle={() => setOpened({ ...opened, [task.row.title]: !isOpen(task) })}
          />
        ))}
        {!tasks.length && <li class="nothing">The plan has no tasks yet.</li>}
      </ul>
      {tasks.length > most && <Button label="Show more" onClick={() => setMost(most + PAGE)} />}
    </>
  );
}

export function Tasks({ loop }: { loop: LoopSummary }) {
  const [changes, setChanges] = useState(0);
  const revision = `${loop.revision} ${ended} ${underWay(loop)?.id} ${changes}`;
  const { data, error } = useFetched<TaskBoard>(`/loops/${loop.id}/tasks`, revision);
  const planning = useFetched<Planning>(`/loops/${loop.id}/proposal`, revision).data;
  const changed = () => setChanges((n) => n + 1);
  if (error || loop.problem) {
    const text = loop.problem ? "Fix the fault in Files, where its line is marked." : error;
    return (
      <Empty icon={ListChecks} title="The tasks can't be read" text={text}>
        <a class="button" href={link(loop.id, "files")}>
          Go to Files
        </a>
      </Empty>
    );
  }
  if (!data || !planning) return <div class="page" />;
  const waits = planning.idea !== null || !!underWay(loop, "plan");
  return (
    <div class="page">
      {loop.needs.slice(0, 10).map((need) => (
        <NeedCard key={need.task.id} loop={loop} need={need} />
      ))}
      {waits ? <ProposalCard {...{ loop, planning, changed }} /> : <Checkup loop={loop} />}
      {!(waits && data.only_example) && <TaskList loop={loop} board={data} />}
    </div>
  );
}
