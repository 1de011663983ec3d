import { ChevronRight, MessageSquarePlus, UnfoldVertical } from "lucide-preact";
import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { addressOf } from "../api";
import { capital, count, lastPart, number } from "../format";
import type { ChangedFile, CommitRange, FileTexts, FileVersion } from "../types";
import { Button, Notice } from "../ui/basics";
import { useFetched } from "../ui/fetched";
import { CommentBox } from "./CommentBox";
import { Comparison } from "./Comparison";
import { addComment, changeComment, commentsIn, editing, markViewed } from "./marks";
import type { Side } from "./mergeView";

const LONG = { lines: 1500, bytes: 5_000_000 }; // such a file is loaded when it is asked for
const HEADER_HEIGHT = 36;
const IMAGE = /\.(png|jpe?g|gif|webp|svg)$/i;
const SUBMODULE = "160000";
const KINDS: Record<string, string> = {
  "100755": "executable",
  "120000": "a symbolic link",
  [SUBMODULE]: "a submodule",
};

export interface FileProps {
  loop: string;
  range: CommitRange;
  file: ChangedFile;
  split?: boolean;
  viewed?: boolean; // given where files can be marked and commented on
}

export const anchorOf = (range: CommitRange, file: ChangedFile) => `${range.commit} ${file.path}`;

export function Totals({ files }: { files: ChangedFile[] }) {
  const sum = (key: "added" | "removed") => files.reduce((total, file) => total + file[key], 0);
  const [added, removed] = [sum("added"), sum("removed")];
  return (
    <span class="totals">
      {added > 0 && <span class="good">+{number(added)}</span>}
      {removed > 0 && <span class="bad">−{number(removed)}</span>}
    </span>
  );
}

function labelsOf({ status, before, after, binary }: ChangedFile) {
  const [was, is] = [KINDS[before?.mode ?? ""], KINDS[after?.mode ?? ""]];
  const kind = is ? `${before ? "now " : ""}${is}` : was && `no longer ${was}`;
  const labels = [status !== "changed" && status, after && was !== is && kind, binary && "binary"];
  return labels.filter((label) => typeof label === "string").map(capital);
}

function Version({ loop, side, version }: { loop: string; side: string; version: FileVersion }) {
  const { path, blob, size, mode } = version;
  const address = addressOf(`/loops/${loop}/changes/bytes`, { blob, path });
  return (
    <figure>
      <figcaption>
        {side}:{" "}
        {mode === SUBMODULE ? (
          `commit ${blob}`
        ) : (
          <a href={address} download={lastPart(path)} title="Download">
            {count(size, "byte")}
          </a>
        )}
      </figcaption>
      {IMAGE.test(path) && <img src={address} alt={`${side}: ${path}`} />}
    </figure>
  );
}

function Versions({ loop, file: { before, after } }: FileProps) {
  return (
    <div class="versions">
      {before && <Version loop={loop} side="Before" version={before} />}
      {after && <Version loop={loop} side="After" version={after} />}
    </div>
  );
}

const hasLines = ({ before, after, binary, added, removed }: ChangedFile) =>
  !binary && added + removed > 0 && ![before?.mode, after?.mode].includes(SUBMODULE);

const heightOf = (file: ChangedFile) =>
  20 * (file.added + file.removed) + (file.before && file.after ? 160 : 0);

function comment({ loop, range, file }: FileProps, side: Side, line: number | null, quote = "") {
  const { path = "", blob = "" } = file[side] ?? {};
  const { base, commit } = range;
  addComment(loop, { path, blob, base, commit, side, line, quote: quote.slice(0, 500) });
}

/** The comments that were made on one of the two versions shown. */
function commentsOn({ loop, file, viewed }: FileProps) {
  return (viewed === undefined ? [] : commentsIn(loop)).filter(
    ({ side, path, blob }) => file[side]?.path === path && file[side].blob === blob,
  );
}

function Lines(props: FileProps & { whole: boolean }) {
  const { loop, file, split, whole, viewed } = props;
  const { before, after } = file;
  const query = new URLSearchParams({
    ...(before && { before: before.blob }),
    ...(after && { after: after.blob }),
  });
  const { data, error } = useFetched<FileTexts>(`/loops/${loop}/changes/texts?${query}`);
  const height = Math.min(heightOf(file), 20 * LONG.lines);
  if (error) {
    return (
      <>
        <Notice tone="warning" text={error} />
        {!IMAGE.test(file.path) && <Versions {...props} />}
      </>
    );
  }
  if (!data) return <div aria-busy style={{ height: `${height}px` }} />;
  const notes = commentsOn(props).flatMap(({ id, side, line, last_line }) => {
    const content = <CommentBox loop={loop} id={id} />;
    return line === null
      ? []
      : { key: `${id} ${last_line}`, side, line: last_line ?? line, content };
  });
  function onLine(side: Side, line: number, quote: string, extend: boolean) {
    const open = commentsOn(props).find((one) => one.id === editing.value && one.side === "after");
    if (!(extend && side === "after" && open?.line)) return comment(props, side, line, quote);
    const [first, last] = [Math.min(line, open.line), Math.max(line, open.last_line ?? open.line)];
    const start = line === first ? { line, quote } : {};
    changeComment(loop, open.id, { ...start, last_line: last > first ? last : undefined });
  }
  const ends = [data.before, data.after].map((text) => !text || text.endsWith("\n"));
  return (
    <>
      <Comparison
        {...{ path: file.path, texts: data, split, whole, notes, height }}
        onLine={viewed === undefined ? undefined : onLine}
      />
      {before && after && ends[0] !== ends[1] && (
        <p class="remark">The newline at the end was {ends[1] ? "added" : "removed"}.</p>
      )}
    </>
  );
}

const isLong = ({ added, removed, before, after }: ChangedFile) =>
  added + removed > LONG.lines || Math.max(before?.size ?? 0, after?.size ?? 0) > LONG.bytes;

function Body(props: FileProps & { whole: boolean }) {
  const { file } = props;
  const lines = file.added + file.removed;
  const [asked, setAsked] = useState(!isLong(file));
  if (file.before?.blob === file.after?.blob) return <p class="remark">Its content is the same.</p>;
  if (!file.binary && !lines) return <p class="remark">It is empty.</p>;
  if (hasLines(file) && !asked) {
    return (
      <p class="remark row">
        <span class="grow">A long file, with {count(lines, "changed line")}.</span>
        <Button label="Show it" onClick={() => setAsked(true)} />
      </p>
    );
  }
  return (
    <>
      {(!hasLines(file) || IMAGE.test(file.path)) && <Versions {...props} />}
      {hasLines(file) && <Lines {...props} />}
    </>
  );
}

function Contents(props: FileProps & { card: RefObject<HTMLElement | null> }) {
  const { loop, file, viewed, card } = props;
  const [chosen, setChosen] = useState<boolean>();
  const [whole, setWhole] = useState(false);
  const open = chosen ?? !viewed;
  function mark(on: boolean) {
    setChosen(undefined);
    markViewed(loop, file, on);
    requestAnimationFrame(() => on && card.current?.scrollIntoView({ block: "nearest" }));
  }
  return (
    <>
      <header>
        <button
          type="button"
          class="row grow"
          aria-expanded={open}
          onClick={() => setChosen(!open)}
        >
          <ChevronRight size={14} class="chevron" />
          <span class="code path">
            {file.status === "renamed" && <span class="faint">{file.before?.path} → </span>}
            {file.path}
          </span>
        </button>
        {labelsOf(file).map((label) => (
          <span key={label} class="tag">
            {label}
          </span>
        ))}
        <Totals files={[file]} />
        {open && file.before && file.after && hasLines(file) && (
          <button
            type="button"
            class="button quiet bare"
            aria-label="Show the whole file"
            title="Show the whole file"
            aria-pressed={whole}
            onClick={() => setWhole(!whole)}
          >
            <UnfoldVertical size={14} />
          </button>
        )}
        {viewed !== undefined && (
          <>
            <Button
              bare
              label="Comment on the file"
              icon={MessageSquarePlus}
              onClick={() =>
                setChosen(true) ?? comment(props, file.after ? "after" : "before", null)
              }
            />
            <label class="row viewed">
              <input
                type="checkbox"
                checked={viewed}
                onChange={(event) => mark(event.currentTarget.checked)}
              />
              Viewed
            </label>
          </>
        )}
      </header>
      {open &&
        commentsOn(props).map(
          ({ id, line }) => line === null && <CommentBox key={id} loop={loop} id={id} />,
        )}
      {open && <Body {...props} whole={whole} />}
    </>
  );
}

/** Until a file is about to come into view, it is only its name and the room that it will take. */
export function FileCard(props: FileProps) {
  const { range, file, viewed } = props;
  const card = useRef<HTMLElement>(null);
  const [near, setNear] = useState(false);
  useLayoutEffect(() => {
    if (near || !card.current) return;
    const watch = new IntersectionObserver(
      (seen) => seen.some((one) => one.isIntersecting) && setNear(true),
      { root: card.current.closest(".page"), rootMargin: "400px" },
    );
    watch.observe(card.current);
    return () => watch.disconnect();
  }, [near]);
  const body = viewed ? 0 : hasLines(file) && !isLong(file) ? heightOf(file) : 40;
  return (
    <section
      class={near ? "card diff" : "card diff far code"}
      style={near ? undefined : { height: `${HEADER_HEIGHT + body}px` }}
      id={anchorOf(range, file)}
      aria-label={file.path}
      tabIndex={near ? -1 : 0}
      ref={card}
    >
      {near ? <Contents {...props} card={card} /> : file.path}
    </section>
  );
}
