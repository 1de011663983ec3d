import { capital } from "../format";
import { underWay } from "../longActions";
import type { LoopSummary } from "../types";
import { Badge } from "./basics";

const DOING = {
  merge: "Merging",
  undo: "Undoing",
  approve: "Judging",
  sync: "Syncing",
  pr: "Pushing",
  plan: "Planning",
  doctor: "Checking",
};

/** How a loop stands now, in a word or two, with the class that colours them. */
export function standingOf(loop: LoopSummary): { kind: string; words: string } {
  const { standing } = loop;
  const action = underWay(loop);
  if (action && (action.kind !== "doctor" || standing !== "running"))
    return { kind: "judging", words: DOING[action.kind] };
  if (standing === "running" && loop.stopping) return { kind: "stopping", words: "Stopping" };
  if (standing === "running") return { kind: standing, words: "Running" };
  if (
    loop.needs.length ||
    loop.proposal_waits ||
    standing === "waiting" ||
    standing === "blocked"
  ) {
    return { kind: "needs-you", words: "Needs you" };
  }
  if (standing === "not run yet") return { kind: "idle", words: "Idle" };
  if (standing === "ready") return { kind: "idle", words: "Ready" };
  const words = standing === "ceiling" ? "At its limit" : capital(standing);
  // An ending that has been seen keeps its word, and loses its colour.
  return {
    kind: loop.status === "idle" ? "idle" : standing === "died" ? "failed" : standing,
    words,
  };
}

export function Standing({ loop }: { loop: LoopSummary }) {
  const { kind, words } = standingOf(loop);
  return <Badge kind={kind}>{words}</Badge>;
}
