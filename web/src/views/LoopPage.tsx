import { Check, Ellipsis, MessageSquare, Play, Square } from "lucide-preact";
import { useRef } from "preact/hooks";
import { markReviewed, start, steer, stop } from "../actions";
import { loopMenu } from "../commands";
import { capital, dollars, duration, lastPart } from "../format";
import { Review } from "../review/Review";
import { attempt, link, now, route, TABS } from "../store";
import type { LoopSummary } from "../types";
import { Badge, Button, Keys, Meter, Notice } from "../ui/basics";
import { arrows } from "../ui/Rows";
import { ActionBars } from "./ActionBars";
import { Files } from "./Files";
import { Jobs, tally } from "./Jobs";
import { Log } from "./Log";
import { Tasks } from "./Tasks";
import { Timeline } from "./Timeline";

function Heartbeat({ at }: { at: number }) {
  const quiet = now.value - at;
  return <span class="fixed">{quiet < 3 ? "Active now" : `Active ${duration(quiet)} ago`}</span>;
}

function Spend({ loop }: { loop: LoopSummary }) {
  const { cost_usd: cost, cost_limit_usd: limit } = loop;
  if (limit === null) return null;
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
  const running = loop.status === "running";
  const ending = loop.outcome ? `${capital(loop.outcome)}. ${loop.reason}` : loop.reason;
  const several = loop.underway.length > 0 && Math.max(loop.jobs, loop.underway.length) > 1;
  const line = running
    ? (loop.reason ?? (several ? tally(loop.underway) : loop.doing) ?? "Checking the gates")
    : (ending ?? "Not run yet");
  return (
    <>
      <header class="heading">
        <div class="row">
          <span class="faint clip wide-only crumb" title={loop.repository}>
            {lastPart(loop.repository)} /
          </span>
          <h1 class="clip">{loop.loop}</h1>
          <Badge kind={loop.status} />
          <span class="grow" />
          {loop.status === "needs-review" && (
            <Button label="Mark reviewed" icon={Check} onClick={() => markReviewed(loop)} />
          )}
          <Button label="Steer" icon={MessageSquare} onClick={() => steer(loop)} />
          {running ? (
            <Button key="stop" label="Stop" icon={Square} onClick={() => stop(loop)} />
          ) : (
            <Button key="run" label="Run" icon={Play} look="primary" onClick={() => start(loop)} />
          )}
          <More />
        </div>
        <div class="row faint doing">
          <span class="clip" title={line}>
            {line}
          </span>
          {loop.active_at !== null && <Heartbeat at={loop.active_at} />}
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
