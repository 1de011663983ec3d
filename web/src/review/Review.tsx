import { signal } from "@preact/signals";
import { Columns2, FileText, GitBranch, Rows2 } from "lucide-preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { call } from "../api";
import { capital, count, number } from "../format";
import { ended } from "../longActions";
import { link, messageOf, remembered, route } from "../store";
import type {
  BranchReview,
  ChangedFile,
  CommitRange,
  LineComment,
  LoopSummary,
  TaskChanges,
} from "../types";
import { Badge, Button, Empty, Notice } from "../ui/basics";
import { useFetched } from "../ui/fetched";
import { arrows } from "../ui/Rows";
import { Splitter } from "../ui/Splitter";
import { changesRoute } from "./ChangedFiles";
import { Account, Criteria } from "./Evidence";
import { FileCard, Totals } from "./FileCard";
import { FileTree } from "./FileTree";
import { Head, openReport } from "./Head";
import { unsentIn, versionsOf, viewedIn } from "./marks";

const width = remembered("review width", 290);
const split = remembered("review split", false);
const wideScreen = matchMedia("(min-width: 761px)");
const wide = signal(wideScreen.matches);
wideScreen.onchange = ({ matches }) => {
  wide.value = matches;
};
const OTHERS = "other-commits";

const PROOFS = {
  tested: { look: "complete", means: "A test or a check shows it." },
  reviewed: { look: "done", means: "A reviewer confirmed each criterion." },
  approved: { look: "done", means: "A person approved it." },
  claimed: { look: "waiting", means: "There is only the agent's word, and that nothing broke." },
  unfinished: { look: "idle", means: "Some of its work has landed, but it isn't done." },
  unproved: { look: "idle", means: "It is marked done, with no proof on record." },
};
const levelOf = ({ done, proof }: TaskChanges) =>
  done ? (proof?.level ?? "unproved") : "unfinished";
const itemOf = ({ task, ranges }: TaskChanges) => `${task.id}@${ranges[0]?.base.slice(0, 7)}`;

function ProofBadge({ work }: { work: TaskChanges }) {
  return <Badge kind={PROOFS[levelOf(work)].look}>{capital(levelOf(work))}</Badge>;
}

interface Part {
  range: CommitRange;
  files: ChangedFile[];
}

/** The last answer stays while the next is on its way, so new work doesn't move the reader. */
function useParts(loop: string, ranges: CommitRange[]) {
  const [got, setGot] = useState<{ parts?: Part[]; error?: string }>({});
  useLayoutEffect(() => {
    let current = true;
    const asked = ranges.map(async (range) => ({
      range,
      files: await call<ChangedFile[]>("GET", changesRoute(loop, range)),
    }));
    Promise.all(asked).then(
      (parts) => current && setGot({ parts }),
      (fault) => current && setGot({ error: messageOf(fault) }),
    );
    return () => {
      current = false;
    };
  }, [loop, JSON.stringify(ranges)]);
  return got;
}

function Scopes({ loop, review, item }: { loop: string; review: BranchReview; item: string }) {
  return (
    <nav class="list scopes" aria-label="What to review" onKeyDown={arrows}>
      <a class="item" href={link(loop, "review")} aria-current={!item}>
        <strong class="grow">Whole branch</strong>
        <small>{count(review.tasks.length, "task")}</small>
      </a>
      {review.tasks.length > 0 && <h2 class="label group">By task, weakest proof first</h2>}
      {review.tasks.map((work) => (
        <a
          key={itemOf(work)}
          class="item"
          href={link(loop, "review", itemOf(work))}
          aria-current={item === itemOf(work)}
          title={work.task.title}
        >
          <span class="grow clip">
            <span class="faint">{work.task.id}</span> {work.task.title}
          </span>
          <ProofBadge work={work} />
        </a>
      ))}
      {review.others.length > 0 && (
        <a class="item" href={link(loop, "review", OTHERS)} aria-current={item === OTHERS}>
          <span class="grow clip">{count(review.others.length, "commit")} that no task made</span>
        </a>
      )}
    </nav>
  );
}

const requestOf = (text: string, comments: LineComment[]) =>
  [text, ...comments.map((one) => `${one.path}${one.line ? `:${one.line}` : ""}: ${one.text}`)]
    .join("\n")
    .trim();

function TaskBrief({ work }: { work: TaskChanges }) {
  return (
    <article class="stack iteration" aria-label={`Task ${work.task.id}`}>
      <div class="row wrap">
        <h2 class="clip">
          <span class="faint">{work.task.id}</span> {work.task.title}
        </h2>
        <ProofBadge work={work} />
        <small>{PROOFS[levelOf(work)].means}</small>
      </div>
      <Criteria {...work} />
      <Account text={work.summary} />
      {work.revisions.map(({ at, text, comments, author }) => (
        <blockquote key={at} class="account">
          <small>{author || "You"} asked for changes</small>
          <p class="said">{requestOf(text, comments)}</p>
        </blockquote>
      ))}
    </article>
  );
}

function Layout() {
  const choices = [
    { label: "Unified", Icon: Rows2, value: false },
    { label: "Split", Icon: Columns2, value: true },
  ];
  return (
    <span class="row layout wide-only">
      {choices.map(({ label, Icon, value }) => (
        <button
          key={label}
          type="button"
          class="button quiet"
          aria-pressed={split.value === value}
          onClick={() => {
            split.value = value;
          }}
        >
          <Icon size={14} />
          {label}
        </button>
      ))}
    </span>
  );
}

interface ScopeProps {
  loop: string;
  ranges: CommitRange[];
  work?: TaskChanges;
  scopes: preact.ComponentChild;
}

function Scope({ loop, ranges, work, scopes }: ScopeProps) {
  const { parts = [], error } = useParts(loop, ranges);
  const [filter, setFilter] = useState("");
  const [viewed, comments] = [viewedIn(loop), unsentIn(loop)];
  const all = parts.flatMap(({ files }) => files);
  const seen = all.filter((file) => viewed.has(versionsOf(file))).length;
  const sideBySide = split.value && wide.value;
  const matches = ({ path }: ChangedFile) => path.toLowerCase().includes(filter.toLowerCase());
  return (
    <div class="split review">
      <div class="panel" style={{ width: `${width}px` }}>
        {scopes}
        <header class="bar">
          <input
            type="search"
            class="grow"
            aria-label="Find a file"
            placeholder="Find a file"
            onInput={(event) => setFilter(event.currentTarget.value)}
            onKeyDown={(event) => event.key === "Escape" && event.currentTarget.blur()}
          />
        </header>
        <nav class="list tree" aria-label="Changed files" onKeyDown={arrows}>
          {parts.map(({ range, files }) => (
            <div key={range.base}>
              {parts.length > 1 && <h2 class="label group clip">{range.title}</h2>}
              <FileTree {...{ range, viewed, comments }} files={files.filter(matches)} />
            </div>
          ))}
        </nav>
      </div>
      <Splitter label="Width of the files panel" size={width} least={200} most={560} />
      <div class="page">
        {work && <TaskBrief work={work} />}
        {error && <Notice tone="bad" text={error} />}
        {parts.length > 0 && (
          <div class="row fixed">
            <strong>{count(all.length, "file")}</strong>
            <Totals files={all} />
            <small class="grow clip">
              {number(seen)} viewed
              <span class="wide-only"> · Click a line's number to comment</span>
            </small>
            <Layout />
          </div>
        )}
        {parts.map(({ range, files }) => (
          <div key={range.base} class="stack">
            {range.title && (parts.length > 1 || !work) && <h3 class="label">{range.title}</h3>}
            {files.map((file) => (
              <FileCard
                key={versionsOf(file)}
                {...{ loop, range, file }}
                split={sideBySide}
                viewed={viewed.has(versionsOf(file))}
              />
            ))}
          </div>
        ))}
      </div>
    </div>
  );
}

export function Review({ loop }: { loop: LoopSummary }) {
  const revision = `${loop.revision} ${ended.value}`;
  const { data: review, error } = useFetched<BranchReview>(`/loops/${loop.id}/review`, revision);
  useLayoutEffect(() => void import("./mergeView"), []); // while the list is on its way
  if (error) return <Empty icon={GitBranch} title="The changes can't be shown" text={error} />;
  if (!review) return <div class="page" />;
  if (!review.whole) {
    return (
      <Empty
        icon={GitBranch}
        title="Nothing to merge"
        text="Work that passes the gates lands on the loop's branch, and shows here until you merge it."
      >
        {loop.outcome && <Button label="Report" icon={FileText} onClick={() => openReport(loop)} />}
      </Empty>
    );
  }
  const asked = route.value.item;
  const work = review.tasks.find((one) => [itemOf(one), one.task.id].includes(asked));
  const others = asked === OTHERS && review.others.length > 0;
  const item = work ? itemOf(work) : others ? OTHERS : "";
  return (
    <>
      <Head loop={loop} review={review} task={work?.task.id} />
      <Scope
        key={item}
        loop={loop.id}
        ranges={work?.ranges ?? (others ? review.others : [review.whole])}
        work={work}
        scopes={<Scopes loop={loop.id} review={review} item={item} />}
      />
    </>
  );
}
