import {
  ArrowDown,
  ArrowUp,
  Check,
  ChevronRight,
  Lightbulb,
  Pencil,
  Plus,
  Trash2,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { checkSetUp, post } from "../actions";
import { call } from "../api";
import { count, linesOf, taskName } from "../format";
import { begin, underWay } from "../longActions";
import { dialog, tell } from "../store";
import { TaskFields, typedTask } from "../tasks/taskActions";
import type { LoopSummary, Planning, Proposal, ProposedTask, TaskRef } from "../types";
import { Button, Notice, Said } from "../ui/basics";
import { Field, FormDialog, useForm, type Values } from "../ui/dialogs";

type Save = (changes: Partial<Proposal>) => Promise<void>;

function editTask({ tasks }: Proposal, save: Save, task?: ProposedTask) {
  let number = tasks.length + 1;
  while (tasks.some(({ id }) => id === `N${number}`)) number++;
  const fresh = { id: `N${number}`, complexity: "simple", for_person: false } as const;
  function submit(values: Values) {
    const edited = { ...(task ?? fresh), ...typedTask(values) };
    return save({ tasks: task ? tasks.with(tasks.indexOf(task), edited) : [...tasks, edited] });
  }
  dialog.value = (
    <FormDialog
      title={task ? `Edit ${task.id}` : "Add a task to the proposal"}
      action="Save task"
      submit={submit}
    >
      <TaskFields task={task} sequence={false} />
    </FormDialog>
  );
}

function editRest({ prd, gates }: Proposal, save: Save) {
  const submit = ({ text }: Values) => save({ prd: text("prd"), gates: linesOf(text("gates")) });
  dialog.value = (
    <FormDialog title="Edit the proposal" action="Save" look="wide" submit={submit}>
      {prd && <Field label="Requirements" name="prd" value={prd} rows={14} required />}
      {gates.length > 0 && (
        <Field
          label="Gates"
          name="gates"
          value={gates.join("\n")}
          rows={2}
          code
          hint="One command on each line."
        />
      )}
    </FormDialog>
  );
}

function Proposed({
  proposal,
  task,
  save,
}: {
  proposal: Proposal;
  task: ProposedTask;
  save?: Save;
}) {
  const { tasks } = proposal;
  const at = tasks.indexOf(task);
  // Tasks go after those that they depend on, so such a pair can't change places.
  const swap = (first: number) => {
    const [one, other] = [tasks[first], tasks[first + 1]];
    if (!one || !other || other.depends_on.includes(one.id)) return;
    return () => save?.({ tasks: tasks.toSpliced(first, 2, other, one) });
  };
  const [up, down] = [swap(at - 1), swap(at)];
  // Whatever waited for a task that goes waits for what that one waited for.
  const without = tasks.toSpliced(at, 1).map((other) => ({
    ...other,
    depends_on: other.depends_on.flatMap((id) => (id === task.id ? task.depends_on : id)),
  }));
  const remove = () => {
    dialog.value = (
      <FormDialog
        title={`Leave out ${task.id}?`}
        text={`“${task.title}” is taken out of the proposal.`}
        action="Leave out"
        danger
        submit={() => save?.({ tasks: without })}
      />
    );
  };
  return (
    <li class="proposed">
      <div class="row wrap">
        <span class="code faint">{task.id}</span>
        <strong class="said">{task.title}</strong>
        {task.for_person && <span class="tag">for a person</span>}
        {task.depends_on.length > 0 && <span class="tag">after {task.depends_on.join(", ")}</span>}
        {save && (
          <span class="row tools">
            <Button
              bare
              label={`Edit ${task.id}`}
              icon={Pencil}
              onClick={() => editTask(proposal, save, task)}
            />
            <Button
              bare
              label={`Move ${task.id} up`}
              icon={ArrowUp}
              disabled={!up}
              onClick={() => up?.()}
            />
            <Button
              bare
              label={`Move ${task.id} down`}
              icon={ArrowDown}
              disabled={!down}
              onClick={() => down?.()}
            />
            <Button bare label={`Leave out ${task.id}`} icon={Trash2} onClick={remove} />
          </span>
        )}
      </div>
      {task.description && (
        <p class="said faint">
          <Said text={task.description} />
        </p>
      )}
      <ul class="bullets">
        {task.acceptance_criteria.map((text) => (
          <li key={text}>
            <Said text={text} />
          </li>
        ))}
      </ul>
      {task.check && (
        <p class="said faint">
          Check: <code>{task.check}</code>
        </p>
      )}
    </li>
  );
}

function Offered({ proposal, save }: { proposal: Proposal; save?: Save }) {
  const { prd, gates, tasks } = proposal;
  return (
    <>
      {prd && (
        <details class="card">
          <summary>
            <ChevronRight size={14} class="faint chevron" /> Requirements
          </summary>
          <pre>{prd}</pre>
        </details>
      )}
      <ul class="card" aria-label="Proposed tasks">
        {tasks.map((task) => (
          <Proposed key={task.id} {...{ proposal, task, save }} />
        ))}
      </ul>
      {gates.map((gate) => (
        <p key={gate} class="said faint">
          Gate: <code>{gate}</code>
        </p>
      ))}
      {save && (
        <div class="row wrap">
          <Button label="Add a task" icon={Plus} onClick={() => editTask(proposal, save)} />
          {(prd || gates.length > 0) && (
            <Button
              label={`Edit the ${[prd && "requirements", gates.length && "gates"].filter(Boolean).join(" and ")}`}
              icon={Pencil}
              onClick={() => editRest(proposal, save)}
            />
          )}
        </div>
      )}
    </>
  );
}

interface Props {
  loop: LoopSummary;
  planning: Planning;
  changed: () => void;
}

export function ProposalCard({ loop, planning, changed }: Props) {
  const { idea, proposal, problem, splits } = planning;
  const route = `/loops/${loop.id}/proposal`;
  const planner = underWay(loop, "plan");
  // What was asked for is offered again if the planner fails or is cancelled.
  const [asked, setAsked] = useState<{ revise: string; version?: string }>();
  const revising = useForm(({ text }) => {
    setAsked({ revise: text("revise"), version: proposal?.version });
    return begin(loop, "plan", { revise: text("revise") });
  });
  const save: Save = async (changes) => {
    await call("PUT", route, { ...proposal, ...changes }).finally(changed);
  };
  async function accept() {
    const added = await post<TaskRef[]>(loop, "proposal/accept", {
      version: proposal?.version,
    }).finally(changed);
    tell(loop, `Added ${count(added.length, "task")}.`);
    await checkSetUp(loop);
  }
  function discard() {
    const submit = () => call("DELETE", route).then(changed);
    dialog.value = (
      <FormDialog
        title="Discard this idea?"
        text="Nothing of it is added to the plan."
        action="Discard"
        danger
        submit={submit}
      />
    );
  }
  return (
    <section class="stack proposal" aria-label="Proposal">
      <div class="row">
        <Lightbulb size={15} class="accent" />
        <h2 class="grow">
          {planner
            ? "The planner is at work"
            : proposal
              ? `The planner proposes ${count(proposal.tasks.length, "task")}${splits ? ` in place of ${taskName(splits, "task")}` : ""}`
              : "This isn't planned yet"}
        </h2>
      </div>
      {idea && <blockquote class="said idea">{idea}</blockquote>}
      {planner ? (
        <pre class="card progress-log" role="log" aria-label="The planner's progress">
          <span>{planner.lines.join("\n") || "Starting…"}</span>
        </pre>
      ) : (
        <>
          {problem && <Notice tone="bad" text={problem} />}
          {proposal && <Offered proposal={proposal} save={splits ? undefined : save} />}
          {revising.error && <Notice tone="bad" text={revising.error} />}
          <form class="row wrap reply decide" {...revising.handlers}>
            {proposal || problem ? (
              <>
                <textarea
                  name="revise"
                  class="grow"
                  rows={1}
                  required
                  aria-label="What the planner should change"
                  placeholder="What the planner should change"
                  defaultValue={asked && asked.version === proposal?.version ? asked.revise : ""}
                />
                <button type="submit" class="button">
                  Revise
                </button>
              </>
            ) : (
              <Button label="Plan it" look="primary" onClick={() => begin(loop, "plan")} />
            )}
            <Button label="Discard" onClick={discard} />
            {proposal && <Button label="Accept" icon={Check} look="primary" onClick={accept} />}
          </form>
        </>
      )}
    </section>
  );
}
