import { duration } from "../format";
import { link, now } from "../store";
import type { LoopSummary, Underway } from "../types";

const STAGES = ["working", "judging", "reviewing"] as const;

export const tally = (underway: Underway[]) =>
  STAGES.flatMap((stage) => {
    const many = underway.filter((one) => one.stage === stage).length;
    return many ? `${many} ${stage}` : [];
  }).join(", ");

export function Jobs({ loop }: { loop: LoopSummary }) {
  return (
    <nav class="jobs" aria-label="Under way">
      {loop.underway.map(({ iteration, task, stage, started_at }) => (
        <a
          key={iteration}
          class={`job is-${stage}`}
          href={link(loop.id, "timeline", iteration)}
          title={`#${iteration} ${task.title}`}
        >
          <strong class="clip">{task.id}</strong>
          <span class="stage grow">{stage}</span>
          <span class="faint">{duration(now.value - started_at)}</span>
        </a>
      ))}
    </nav>
  );
}
