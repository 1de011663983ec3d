// Generated from the OpenAPI description of the server by: npm run types

export type Reply =
  | LoopSummary[]
  | LoopSummary
  | Defaults
  | Status
  | FileEntry[]
  | FileContent
  | FileProblem[]
  | MergedText
  | TaskRef
  | Timeline
  | IterationDetails
  | Diff
  | Approval
  | Undone
  | MergeResult;

export interface LoopSummary {
  id: string;
  loop: string;
  repository: string;
  status: "idle" | "running" | "needs-review";
  outcome:
    | ("complete" | "ceiling" | "blocked" | "waiting" | "stalled" | "failed" | "stopped")
    | null;
  reason: string | null;
  problem: string | null;
  done: number;
  total: number;
  doing: string | null;
  jobs: number;
  underway: Underway[];
  cost_usd: number | null;
  cost_is_partial: boolean;
  cost_limit_usd: number | null;
  active_at: number | null;
  again: string | null;
  needs: WaitingTask[];
  revision: string;
}
export interface Underway {
  iteration: number;
  task: TaskRef;
  stage: "working" | "judging" | "reviewing";
  started_at: number;
  agent: string | null;
  model: string | null;
}
/**
 * A task with the id and title that it had at the time. Two are equal if the task is.
 */
export interface TaskRef {
  id: string;
  title: string;
  uid: string;
}
/**
 * A task that can't go on without a person.
 */
export interface WaitingTask {
  task: TaskRef;
  parked_for: "question" | "approval" | "blocked" | "ceiling" | "stalled";
  reason: string;
  kind: "work" | "barrier" | "verifier";
  candidate: string | null;
}
export interface Defaults {
  repository: string | null;
  gates: {
    [k: string]: string;
  };
  plans: string[];
  agents: {
    [k: string]: boolean;
  };
  limits: {
    [k: string]: string | number;
  };
}
export interface Status {
  loop: string;
  id: string;
  repository: string;
  status: "idle" | "running" | "needs-review";
  outcome:
    | ("complete" | "ceiling" | "blocked" | "waiting" | "stalled" | "failed" | "stopped")
    | null;
  reason: string | null;
  branch: string;
  iterations: number;
  cost_usd: number | null;
  tokens: number | null;
  run: LastRun | null;
  underway: Underway[];
  tasks: TaskRow[];
  problem: string | null;
  next: NextStep[];
}
export interface LastRun {
  number: number;
  started_at: number;
  seconds: number;
  iterations: number;
  cost_usd: number | null;
  cost_is_partial: boolean;
  tokens: number | null;
  limits: {
    [k: string]: number | null;
  };
  jobs: number;
  landed: string[];
  refused_hosts: string[];
}
export interface TaskRow {
  id: string;
  title: string;
  status: ("open" | "done" | "blocked" | "skipped") | ("running" | "parked");
  depends_on: string[];
  check: string | null;
  parked_for: ("question" | "approval" | "blocked" | "ceiling" | "stalled") | null;
  reason: string | null;
  kind: "work" | "barrier" | "verifier";
  for_person: boolean;
  gates: string[];
  max_attempts: number | null;
  max_cost_usd: number | null;
  uid: string;
}
export interface NextStep {
  command: string;
  why: string;
}
export interface FileEntry {
  path: string;
  role: ("settings" | "plan" | "memory") | null;
  movable: boolean;
  size: number;
  stamp: string;
}
export interface FileContent {
  kind: "text" | "image" | "other";
  text: string;
  version: string;
}
export interface FileProblem {
  line: number;
  message: string;
}
export interface MergedText {
  text: string;
  clean: boolean;
  diff: string;
  disk: FileContent;
}
export interface Timeline {
  rows: TimelineRow[];
  series: Series[];
}
export interface TimelineRow {
  number: number;
  task: TaskRef;
  result: string;
  cost_usd: number | null;
}
/**
 * A number over the iterations. Tests and metrics are the tip's, not a rejected one's.
 */
export interface Series {
  kind: "passed" | "metric" | "cost_usd" | "tokens";
  gate: string | null;
  points: [number, number][];
}
export interface IterationDetails {
  iteration: Iteration;
  diff: string;
  texts: {
    [k: string]: string;
  };
}
export interface Iteration {
  number: number;
  run: number;
  task: TaskRef;
  started_at: number;
  seconds: number | null;
  agent: string | null;
  model: string | null;
  repair: boolean;
  result:
    | ("landed" | "rejected" | "dry" | "confirmed" | "held" | "failed" | "interrupted")
    | "running";
  reason: string;
  summary: string;
  commit: string | null;
  gates: GateSummary[];
  evidence: string[];
  test_edits: string[];
  flaky: string[];
  cost: Cost;
  folder: string | null;
  screenshots: Screenshot[];
  artifacts: string[];
}
/**
 * The part of a gate's result that the journal keeps.
 */
export interface GateSummary {
  name: string;
  green: boolean;
  passed: number | null;
  failed: number | null;
  metric: number | null;
  seconds: number;
  artifacts: string[];
  findings: number | null;
}
export interface Cost {
  calls: number;
  cost_usd: number | null;
  cost_is_partial: boolean;
  tokens: number | null;
  tokens_are_partial: boolean;
}
export interface Screenshot {
  gate: string;
  name: string;
  before: string | null;
  after: string;
}
export interface Diff {
  diff: string;
}
export interface Approval {
  landed: boolean | null;
}
export interface Undone {
  task: TaskRef;
  branch: string;
  landings: number;
  commit: string | null;
}
export interface MergeResult {
  branch: string;
  into: string;
  commit: string | null;
  files: number;
  fast_forward: boolean;
  marked: string[];
  red: string[];
  held_back: string[];
  uncommitted: string | null;
  broken_checks: string[];
}
