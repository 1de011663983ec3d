import { ChevronRight, History } from "lucide-preact";
import { useState } from "preact/hooks";
import { addressOf } from "../api";
import { capital, count, dollars, duration, number } from "../format";
import { ChangedFiles, useChangedFiles } from "../review/ChangedFiles";
import { Account, GateFacts } from "../review/Evidence";
import { link, remembered } from "../store";
import type { IterationDetails, LoopSummary, Timeline as Past } from "../types";
import { Badge, Empty, Notice, Said } from "../ui/basics";
import { useFetched } from "../ui/fetched";
import { Plot } from "../ui/Plot";
import { arrows, Rows } from "../ui/Rows";
import { Splitter } from "../ui/Splitter";

const width = remembered("timeline width", 290);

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

function Iteration({ loop, at, revision }: { loop: LoopSummary; at: number; revision: string }) {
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
        <Badge kind={stage || data.result} />
      </div>
      {data.reason && (
        <p class="said">
          <Said text={capital(data.reason)} />
        </p>
      )}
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

export function Timeline({ loop, item }: { loop: LoopSummary; item: string }) {
  const { data, error } = useFetched<Past>(`/loops/${loop.id}/timeline`, loop.revision);
  if (error) return <Empty icon={History} title="The timeline can't be read" text={error} />;
  if (!data) return <div class="page" />;
  const { rows } = data;
  if (!rows.length) {
    return (
      <Empty
        icon={History}
        title="No iterations yet"
        text="Each attempt shows here with its prompt, verdict, diff and cost."
      />
    );
  }
  const at = Number(item) || rows[0]?.number || 0;
  const index = rows.findIndex((row) => row.number === at);
  const stages = new Map(
    loop.jobs > 1 ? loop.underway.map((one) => [one.iteration, one.stage]) : [],
  );
  function row(n: number) {
    const one = rows[n];
    return (
      one && (
        <a
          key={one.number}
          class="item turn"
          href={link(loop.id, "timeline", one.number)}
          aria-current={n === index}
        >
          <span class="row">
            <span class="grow clip">{one.task.title}</span>
            <Badge kind={stages.get(one.number) ?? one.result} />
          </span>
          <small class="row">
            <span class="grow clip">
              #{one.number} · {one.task.id}
            </span>
            {one.cost_usd !== null && dollars(one.cost_usd)}
          </small>
        </a>
      )
    );
  }
  return (
    <div class="split">
      <nav class="panel" aria-label="Iterations" style={{ width: `${width}px` }} onKeyDown={arrows}>
        <header class="bar">
          <h2 class="label">{count(rows.length, "iteration")}</h2>
        </header>
        <Rows label="Newest first" total={rows.length} height={52} row={row} reveal={index} />
      </nav>
      <Splitter label="Width of the iterations panel" size={width} least={200} most={560} />
      <div class="page">
        <Plots series={data.series} />
        <Iteration
          key={at}
          loop={loop}
          at={at}
          revision={`${rows[index]?.result === "running" && loop.revision}`}
        />
      </div>
    </div>
  );
}
