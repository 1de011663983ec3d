import { ChevronRight, History } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { addressOf } from "../api";
import { capital, count, dollars, duration, number } from "../format";
import { ChangedFiles, useChangedFiles } from "../review/ChangedFiles";
import { Account, GateFacts } from "../review/Evidence";
import { link, remembered } from "../store";
import type {
  IterationDetails,
  LoopSummary,
  Timeline as Past,
  TaskRef,
  TimelineAction,
  TimelineRow,
} from "../types";
import { Badge, Empty, Notice, Said } from "../ui/basics";
import { useFetched } from "../ui/fetched";
import { Plot } from "../ui/Plot";
import { arrows, Rows } from "../ui/Rows";
import { Splitter } from "../ui/Splitter";

const width = remembered("timeline width", 290);

// The badge's colour for what an iteration came to, and for what happened between iterations.
const LOOKS: Record<string, string> = {
  asked: "question",
  answer: "done",
  approval: "complete",
  approved: "complete",
  hint: "done",
  "marked done": "done",
  "needs a test": "waiting",
  revision: "waiting",
  "sent back": "waiting",
  dropped: "idle",
  reopened: "idle",
  stop: "idle",
  sync: "idle",
  undo: "idle",
  undone: "idle",
};

function Label({ text }: { text: string }) {
  return <Badge kind={LOOKS[text] ?? text}>{capital(text)}</Badge>;
}

const timeOf = (at: number) =>
  new Date(at * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

function ActionCard({ action: { kind, task, text, at } }: { action: TimelineAction }) {
  return (
    <article class="card need" aria-label={capital(kind)}>
      <div class="row">
        <Label text={kind} />
        <span class="grow clip">
          <span class="faint">{task?.id}</span> {task?.title}
        </span>
        <small>{timeOf(at)}</small>
      </div>
      {text && (
        <p class="said">
          <Said text={text} />
        </p>
      )}
    </article>
  );
}

function Kept({ name, text }: { name: string; text: string }) {
  const [open, setOpen] = useState(false);
  return (
    <details class="card" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight size={14} class="chevron" />
        <span class="code">{name}</span>
      </summary>
      {open && <pre>{text}</pre>}
    </details>
  );
}

interface IterationProps {
  loop: LoopSummary;
  at: number;
  revision: string;
  actions: TimelineAction[];
}

function Iteration({ loop, at, revision, actions }: IterationProps) {
  const route = `/loops/${loop.id}/iterations/${at}`;
  const { data: details, error } = useFetched<IterationDetails>(`${route}?diff=false`, revision);
  const files = useChangedFiles(loop.id, details?.changes);
  if (!details) return error ? <Notice tone="bad" text={error} /> : null;
  const { iteration: data, changes, texts } = details;
  const { cost_usd, cost_is_partial, tokens } = data.cost;
  const stage = loop.jobs > 1 && loop.underway.find((one) => one.iteration === at)?.stage;
  const facts = {
    Cost: dollars(cost_usd) + (cost_is_partial ? "+" : ""),
    Tokens: tokens !== null && number(tokens),
    Time: data.seconds !== null && duration(data.seconds),
    Agent: [data.agent, data.model].filter(Boolean).join(", "),
    Commit: data.commit?.slice(0, 7),
  };
  return (
    <article class="stack iteration" aria-label={`Iteration ${at}`}>
      <div class="row">
        <h2 class="clip">
          <span class="faint">#{at}</span> {data.task.title}
        </h2>
        <Label text={stage || data.label} />
      </div>
      {data.reason && (
        <p class="said">
          <Said text={capital(data.reason)} />
        </p>
      )}
      {actions.map((action) => (
        <ActionCard key={`${action.at} ${action.kind}`} action={action} />
      ))}
      <dl class="facts">
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
        <GateFacts gates={data.gates} />
      </dl>
      {data.test_edits.length > 0 && (
        <Notice tone="warning" text={`It edits tests: ${data.test_edits.join(", ")}`} />
      )}
      <Account text={data.summary} />
      {data.screenshots.length > 0 && <h3 class="label">Screenshots</h3>}
      <div class="shots">
        {data.screenshots.flatMap(({ name, before, after }) =>
          Object.entries({ Before: before, After: after }).map(
            ([when, path]) =>
              path && (
                <figure key={path} class="card">
                  <img src={addressOf(`${route}/screenshot`, { path })} alt={`${when}: ${name}`} />
                  <figcaption class="clip">
                    {when}: {name}
                  </figcaption>
                </figure>
              ),
          ),
        )}
      </div>
      {changes && <ChangedFiles loop={loop.id} range={changes} files={files} />}
      {Object.keys(texts).length > 0 && <h3 class="label">Prompt and output</h3>}
      {Object.entries(texts).map(([name, text]) => (
        <Kept key={name} name={name} text={text} />
      ))}
    </article>
  );
}

function Plots({ series }: Pick<Past, "series">) {
  const tests = series.filter(({ kind }) => kind === "passed");
  const spend = series.find(({ gate }) => gate === null);
  const inTokens = spend?.kind === "tokens";
  return (
    <div class="columns">
      {!tests.length && <Plot title="Passing tests" none="No gate reports its tests" />}
      {tests.map(({ gate, points }) => (
        <Plot
          key={gate}
          title={`Passing tests${tests.length > 1 ? `: ${gate}` : ""}`}
          tone="good"
          points={points}
        />
      ))}
      <Plot
        title={inTokens ? "Spend, in tokens" : "Spend"}
        points={spend?.points}
        show={inTokens ? number : dollars}
        none="The agent reports no cost"
      />
      {series.map(
        ({ kind, gate, points }) =>
          kind === "metric" && <Plot key={gate} title={`Metric: ${gate}`} points={points} />,
      )}
    </div>
  );
}

type Entry = { item: string; row?: TimelineRow; action?: TimelineAction };

/** Iterations and what happened between them, the newest first. */
function entriesOf({ rows, actions }: Past): Entry[] {
  const placed: [number, Entry][] = [
    ...actions
      .map((action, n): [number, Entry] => [
        action.after_iteration + 0.5,
        { item: `event-${n + 1}`, action },
      ])
      .reverse(),
    ...rows.map((row): [number, Entry] => [row.number, { item: `${row.number}`, row }]),
  ];
  return placed.sort(([a], [b]) => b - a).map(([, entry]) => entry);
}

/** What happened to an iteration's task from then until the task's next iteration. */
function actionsAfter({ rows, actions }: Past, row: TimelineRow) {
  const same = (task: TaskRef | null) => task?.id === row.task.id;
  const next =
    rows.findLast((one) => one.number > row.number && same(one.task))?.number ?? Infinity;
  return actions.filter(
    ({ task, after_iteration: after }) => same(task) && after >= row.number && after < next,
  );
}

export function Timeline({ loop, item }: { loop: LoopSummary; item: string }) {
  const { data, error } = useFetched<Past>(`/loops/${loop.id}/timeline`, loop.revision);
  const entries = useMemo(() => (data ? entriesOf(data) : []), [data]);
  if (error) return <Empty icon={History} title="The timeline can't be read" text={error} />;
  if (!data) return <div class="page" />;
  const { rows } = data;
  if (!entries.length) {
    return (
      <Empty
        icon={History}
        title="No iterations yet"
        text="Each attempt shows here with its prompt, verdict, diff and cost."
      />
    );
  }
  const wanted = item || `${rows[0]?.number ?? entries[0]?.item}`;
  const index = entries.findIndex((entry) => entry.item === wanted);
  const chosen = entries[index];
  const stages = new Map(
    loop.jobs > 1 ? loop.underway.map((one) => [one.iteration, one.stage]) : [],
  );
  function row(n: number) {
    const { item, row, action } = entries[n] ?? {};
    const task = row?.task ?? action?.task;
    const label = row ? (stages.get(row.number) ?? row.label) : action?.kind;
    return (
      <a
        key={item}
        class="item turn"
        href={link(loop.id, "timeline", item)}
        aria-current={n === index}
      >
        <span class="row">
          <span class={`grow clip ${row ? "" : "faint"}`}>{action?.text || task?.title}</span>
          <Label text={label ?? ""} />
        </span>
        <small class="row">
          <span class="grow clip">
            {[row ? `#${row.number}` : timeOf(action?.at ?? 0), task?.id]
              .filter(Boolean)
              .join(" · ")}
          </span>
          {row && row.cost_usd !== null && dollars(row.cost_usd)}
        </small>
      </a>
    );
  }
  return (
    <div class="split">
      <nav class="panel" aria-label="Iterations" style={{ width: `${width}px` }} onKeyDown={arrows}>
        <header class="bar">
          <h2 class="label">{count(rows.length, "iteration")}</h2>
        </header>
        <Rows label="Newest first" total={entries.length} height={52} row={row} reveal={index} />
      </nav>
      <Splitter label="Width of the iterations panel" size={width} least={200} most={560} />
      <div class="page">
        <Plots series={data.series} />
        {chosen?.action && <ActionCard action={chosen.action} />}
        {chosen?.row && (
          <Iteration
            key={chosen.item}
            loop={loop}
            at={chosen.row.number}
            revision={chosen.row.result === "running" ? loop.revision : chosen.row.label}
            actions={actionsAfter(data, chosen.row)}
          />
        )}
        {!chosen && <Notice tone="bad" text={`This loop has no iteration ${item}.`} />}
      </div>
    </div>
  );
}
