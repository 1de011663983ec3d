import { Check, Ellipsis, MessageSquare, Play, Square } from "lucide-preact";
import { useRef } from "preact/hooks";
import { keepRunning, markReviewed, start, starting, steer, stop } from "../actions";
import { loopMenu } from "../commands";
import { capital, dollars, duration, taskName } from "../format";
import { underWay } from "../longActions";
import { Review } from "../review/Review";
import { attempt, link, now, placeOf, route, TABS } from "../store";
import { Tasks } from "../tasks/Tasks";
import type { LoopSummary } from "../types";
import { Button, Keys, Meter, Notice, Said } from "../ui/basics";
import { arrows } from "../ui/Rows";
import { Standing } from "../ui/Standing";
import { ActionBars } from "./ActionBars";
import { Files } from "./Files";
import { Jobs, tally } from "./Jobs";
import { Log } from "./Log";
import { Timeline } from "./Timeline";

function Heartbeat({ at }: { at: number }) {
  const quiet = now.value - at;
  return <span class="fixed">{quiet < 3 ? "Active now" : `Active ${duration(quiet)} ago`}</span>;
}

function Spend({ loop }: { loop: LoopSummary }) {
  const { cost_usd: cost, cost_limit_usd: limit } = loop;
  // Planning and judging approved work start no iteration, so there is no run's spend to show.
  if (
    limit === null ||
    (!loop.run_iterations && loop.status !== "running") ||
    underWay(loop, "approve")
  ) {
    return loop.total_cost_usd ? <span>{dollars(loop.total_cost_usd)} in all</span> : null;
  }
  const spent =
    cost === null ? "Cost unknown," : `${dollars(cost)}${loop.cost_is_partial ? "+" : ""} of`;
  return (
    <span
      class={`row ${cost !== null && cost >= 0.8 * limit ? "near" : ""}`}
      title="This run's spend"
    >
      {cost !== null && <Meter value={cost} of={limit} label="Spend against the ceiling" />}
      {spent} {cost === null && "ceiling "}
      {dollars(limit)}
    </span>
  );
}

function More() {
  const menu = useRef<HTMLDivElement>(null);
  function place(event: MouseEvent) {
    const box = (event.currentTarget as Element).getBoundingClientRect();
    menu.current?.style.setProperty(
      "inset",
      `${box.bottom + 6}px ${innerWidth - box.right}px auto auto`,
    );
    requestAnimationFrame(() => menu.current?.querySelector("button")?.focus());
  }
  return (
    <>
      <button
        type="button"
        class="button bare"
        aria-label="More actions"
        popovertarget="more"
        onClick={place}
      >
        <Ellipsis size={14} />
      </button>
      <div id="more" class="menu" role="menu" popover="auto" ref={menu} onKeyDown={arrows}>
        {loopMenu().map(({ title, keys, run }) => (
          <button
            key={title}
            type="button"
            class="item"
            role="menuitem"
            onClick={() => menu.current?.hidePopover() ?? attempt(run)}
          >
            <span class="grow">{title}</span>
            {keys && <Keys keys={keys} />}
          </button>
        ))}
      </div>
    </>
  );
}

export function LoopPage({ loop }: { loop: LoopSummary }) {
  const { tab, item } = route.value;
  const action = underWay(loop);
  // A long action holds the loop's lock as a run does, but has its own Cancel.
  const busy = !!action && action.kind !== "doctor";
  const running = loop.status === "running" && !busy;
  const ending =
    loop.reason &&
    (loop.standing === "died" ? loop.reason : `${capital(loop.standing)}. ${loop.reason}`);
  const several = loop.underway.length > 0 && Math.max(loop.jobs, loop.underway.length) > 1;
  const doing = loop.doing?.replace(/^\S+/, (id) => taskName(id));
  const line = running
    ? (loop.reason ?? (several ? tally(loop.underway) : doing) ?? "Checking the gates")
    : loop.proposal_waits && !action
      ? "The planner's proposal waits for you in Tasks."
      : (ending ?? "Not run yet");
  return (
    <>
      <header class="heading">
        <div class="row">
          <span class="faint clip wide-only crumb" title={loop.repository}>
            {placeOf(loop)} /
          </span>
          <h1 class="clip">{loop.loop}</h1>
          <Standing loop={loop} />
          <span class="grow" />
          {loop.status === "needs-review" && (
            <Button label="Mark reviewed" icon={Check} onClick={() => markReviewed(loop)} />
          )}
          <Button label="Steer" icon={MessageSquare} onClick={() => steer(loop)} />
          {running ? (
            <Button key="stop" label="Stop" icon={Square} onClick={() => stop(loop)} />
          ) : (
            <Button
              key="run"
              label="Run"
              icon={Play}
              look={loop.proposal_waits || loop.standing === "complete" ? undefined : "primary"}
              disabled={busy}
              onClick={() => start(loop)}
            />
          )}
          <More />
        </div>
        <div class="row faint doing">
          <span class="clip" title={line}>
            {starting.value.includes(loop.id) && !running ? (
              "Starting the run…"
            ) : (
              <Said text={line} />
            )}
          </span>
          {running && loop.active_at !== null && <Heartbeat at={loop.active_at} />}
        </div>
        {several && <Jobs loop={loop} />}
        <div class="row wrap tabline">
          <nav class="tabs grow" aria-label="Views">
            {TABS.map((one) => (
              <a key={one} href={link(loop.id, one)} aria-current={one === tab}>
                {capital(one)}
                {one === "tasks" && loop.needs.length > 0 && (
                  <span class="pill">{loop.needs.length}</span>
                )}
              </a>
            ))}
          </nav>
          <small class="row gauges">
            {loop.total > 0 && (
              <span class="row progress">
                <Meter value={loop.done} of={loop.total} label="Tasks done" />
                {loop.done} of {loop.total} done
              </span>
            )}
            <Spend loop={loop} />
          </small>
        </div>
      </header>
      <ActionBars loop={loop} />
      {running && loop.stopping && (
        <Notice tone="warning" text="It was asked to stop, and starts no further iteration.">
          <Button label="Keep running" onClick={() => keepRunning(loop)} />
        </Notice>
      )}
      {loop.problem && (
        <Notice tone="bad" text={loop.problem.replaceAll(`${loop.repository}/`, "")} />
      )}
      {tab === "files" && <Files id={loop.id} item={item} />}
      {tab === "tasks" && <Tasks loop={loop} />}
      {tab === "timeline" && <Timeline loop={loop} item={item} />}
      {tab === "review" && <Review loop={loop} />}
      <Log id={loop.id} />
    </>
  );
}
