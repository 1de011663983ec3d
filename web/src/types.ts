// Generated from the OpenAPI description of the server by: npm run types

export type Reply =
  | LoopSummary[]
  | LoopSummary
  | Defaults
  | Status
  | FolderListing
  | Planning
  | TaskRef[]
  | Diagnosis[]
  | FileEntry[]
  | FileContent
  | FileProblem[]
  | MergedText
  | TaskBoard
  | TaskRef
  | MergeResult
  | Undone
  | SyncResult
  | PullRequest
  | Action[]
  | BranchReview
  | Mergeability
  | (TaskRef | null)[]
  | ChangedFile[]
  | FileTexts
  | Timeline
  | IterationDetails
  | Diff
  | HeldWork
  | Approval;

export interface LoopSummary {
  id: string;
  loop: string;
  repository: string;
  status: "idle" | "running" | "needs-review";
  outcome:
    | ("complete" | "ceiling" | "blocked" | "waiting" | "stalled" | "failed" | "stopped")
    | null;
  standing:
    | ("complete" | "ceiling" | "blocked" | "waiting" | "stalled" | "failed" | "stopped")
    | ("running" | "ready" | "died" | "not run yet");
  reason: string | null;
  stopping: boolean;
  proposal_waits: boolean;
  problem: string | null;
  done: number;
  total: number;
  doing: string | null;
  jobs: number;
  underway: Underway[];
  cost_usd: number | null;
  cost_is_partial: boolean;
  total_cost_usd: number | null;
  run_iterations: number;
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
  can_reply: boolean;
  for_person: boolean;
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
  standing:
    | ("complete" | "ceiling" | "blocked" | "waiting" | "stalled" | "failed" | "stopped")
    | ("running" | "ready" | "died" | "not run yet");
  reason: string | null;
  stopping: boolean;
  branch: string;
  behind: Behind | null;
  iterations: number;
  cost_usd: number | null;
  tokens: number | null;
  run: LastRun | null;
  underway: Underway[];
  tasks: TaskRow[];
  done_summary: string;
  problem: string | null;
  next: NextStep[];
}
export interface Behind {
  target: string;
  commit: string;
  commits: number;
  conflicts: string[];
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
  proof_level: ("tested" | "reviewed" | "approved" | "claimed") | null;
}
export interface NextStep {
  command: string;
  why: string;
}
export interface FolderListing {
  path: string;
  exists: boolean;
  parent: string | null;
  repository: string | null;
  has_files: boolean;
  folders: Subfolder[];
  more: number;
}
export interface Subfolder {
  name: string;
  repository: boolean;
}
/**
 * What was asked for and isn't accepted yet. With no proposal, the planner hasn't answered.
 */
export interface Planning {
  idea: string | null;
  proposal: Proposal | null;
  splits: string | null;
  problem: string | null;
}
export interface Proposal {
  version: string;
  tasks: ProposedTask[];
  gates: string[];
  prd: string;
}
export interface ProposedTask {
  id: string;
  title: string;
  description: string;
  acceptance_criteria: string[];
  depends_on: string[];
  check: string | null;
  complexity: "trivial" | "simple" | "medium" | "hard";
  for_person: boolean;
}
export interface Diagnosis {
  topic: "git" | "loop" | "tasks" | "limits" | "agent" | "sandbox" | "cluster" | "gates";
  level: "ok" | "warning" | "problem";
  text: string;
  fixes: Fix[];
}
/**
 * Adds `value` to a list or as a service's preset, or sets the `folder` or `run` of `gate`.
 */
export interface Fix {
  setting: "copy" | "allow" | "env" | "services" | "folder" | "run";
  value: string;
  gate: string | null;
  service: {
    [k: string]: unknown;
  };
  text: string;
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
export interface TaskBoard {
  tasks: BoardTask[];
  next: string | null;
  doubts: string[];
  goal: boolean;
  in_a_file: boolean;
  sequence: boolean;
  only_example: boolean;
}
export interface BoardTask {
  row: TaskRow;
  description: string;
  criteria: BackedCriterion[];
  proof: Proof | null;
  was: string | null;
  version: string;
  in_plan: boolean;
}
export interface BackedCriterion {
  text: string;
  met: boolean | null;
  backing: string;
}
export interface Proof {
  level: "tested" | "reviewed" | "approved" | "claimed";
  turned_green: string[];
  tests: BitingTest[];
  criteria: CriterionAnswer[];
  remarks: string[];
  why_untested: string;
  acceptance_tests: {
    [k: string]: string;
  };
}
/**
 * A new or changed test that passes on the work, and fails by an assertion without it.
 */
export interface BitingTest {
  test: string;
  how: string;
}
/**
 * The reviewer's answer on one acceptance criterion.
 */
export interface CriterionAnswer {
  criterion: string;
  met: boolean;
  how: string;
  checked: boolean;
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
  only_claimed: string;
}
export interface Undone {
  task: TaskRef;
  branch: string;
  landings: number;
  commit: string | null;
}
export interface SyncResult {
  target: string | null;
  commits: number;
  obstacles: string[];
  task: TaskRef | null;
}
export interface PullRequest {
  url: string;
  branch: string;
  remote: string;
  created: boolean;
  answered: number;
}
export interface Action {
  id: number;
  loop: string;
  kind: "merge" | "undo" | "approve" | "sync" | "pr" | "plan" | "doctor";
  title: string;
  subject: string;
  can_cancel: boolean;
  started_at: number;
  state: "waiting" | "running" | "cancelling" | "done" | "failed" | "cancelled";
  lines: string[];
  ending: ActionEnding | null;
  dismissed: boolean;
}
/**
 * What the person is told. With notes, a link or `bad`, it stays until it is dismissed.
 */
export interface ActionEnding {
  text: string;
  notes: string[];
  link: string | null;
  bad: boolean;
}
export interface BranchReview {
  branch: string;
  into: string;
  whole: CommitRange | null;
  tasks: TaskChanges[];
  others: CommitRange[];
}
export interface CommitRange {
  base: string;
  commit: string;
  title: string;
}
export interface TaskChanges {
  task: TaskRef;
  done: boolean;
  proof: Proof | null;
  description: string;
  criteria: BackedCriterion[];
  summary: string;
  ranges: CommitRange[];
  revisions: RevisionAsked[];
}
/**
 * A change is asked for. The task is open until an attempt that was told of it is done.
 */
export interface RevisionAsked {
  task: TaskRef;
  text: string;
  comments: LineComment[];
  landed: string[];
  source: string;
  author: string;
  at: number;
}
/**
 * A comment on a file, or on its lines from `line` to `last_line`.
 */
export interface LineComment {
  path: string;
  text: string;
  line: number | null;
  last_line: number | null;
  commit: string | null;
  code: string;
}
export interface Mergeability {
  behind: number;
  conflicts: string[];
  sync_with: string | null;
}
export interface ChangedFile {
  path: string;
  status: "added" | "deleted" | "renamed" | "changed";
  before: FileVersion | null;
  after: FileVersion | null;
  added: number;
  removed: number;
  binary: boolean;
}
export interface FileVersion {
  path: string;
  mode: string;
  blob: string;
  size: number;
}
export interface FileTexts {
  before: string | null;
  after: string | null;
  hunks: [number, number, number, number][];
}
export interface Timeline {
  rows: TimelineRow[];
  series: Series[];
  actions: TimelineAction[];
}
export interface TimelineRow {
  number: number;
  task: TaskRef;
  result: string;
  cost_usd: number | null;
  label: string;
}
/**
 * A number over the iterations. Tests and metrics are the tip's, not a rejected one's.
 */
export interface Series {
  kind: "passed" | "metric" | "cost_usd" | "tokens";
  gate: string | null;
  points: [number, number][];
}
/**
 * Something in the timeline that is no iteration.
 */
export interface TimelineAction {
  at: number;
  after_iteration: number;
  kind:
    | "question"
    | "blocked"
    | "answer"
    | "approval"
    | "sent back"
    | "hint"
    | "undo"
    | "reopened"
    | "marked done"
    | "stop"
    | "revision"
    | "sync"
    | "acceptance"
    | "dispute"
    | "remark";
  task: TaskRef | null;
  text: string;
}
export interface IterationDetails {
  iteration: Iteration;
  diff: string;
  texts: {
    [k: string]: string;
  };
  changes: CommitRange | null;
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
  label: string;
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
export interface HeldWork {
  description: string;
  criteria: BackedCriterion[];
  gates: GateSummary[];
  test_edits: string[];
  proof: Proof | null;
  summary: string;
  changes: CommitRange;
}
export interface Approval {
  landed: boolean | null;
}
