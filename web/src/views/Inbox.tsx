import { Check, CheckCheck, Play, RotateCcw } from "lucide-preact";
import { useState } from "preact/hooks";
import { approve, markReviewed, post, start } from "../actions";
import { capital, taskName } from "../format";
import { underWay } from "../longActions";
import { ChangedFiles, useChangedFiles } from "../review/ChangedFiles";
import { Account, Criteria, GateFacts } from "../review/Evidence";
import { actions, inbox, link, loops, placeOf, tell } from "../store";
import type { HeldWork, LoopSummary, WaitingTask } from "../types";
import { Badge, Button, Empty, Notice, Said } from "../ui/basics";
import { useForm } from "../ui/dialogs";
import { useFetched } from "../ui/fetched";
import { Standing } from "../ui/Standing";
import { Unfinished } from "./ActionBars";

const WORDS: Record<string, { action: string; ask: string }> = {
  question: { action: "Answer", ask: "Your answer" },
  blocked: { action: "Unblock", ask: "What has changed" },
  approval: { action: "Send back", ask: "Why it should be done differently" },
};

function Where({ loop }: { loop: LoopSummary }) {
  return (
    <a class="faint clip where" href={link(loop.id, "timeline")}>
      {placeOf(loop)} / {loop.loop}
    </a>
  );
}

const DOUBLE_CLICK_MS = 500;
let lastClick: { card: EventTarget | null; x: number; y: number; at: number } | undefined;

/** A card that is dealt with goes, and the next one slides under the pointer. */
function ignoreSecondClick(event: MouseEvent) {
  if (!event.detail || !(event.target as Element).closest(".button")) return;
  const { currentTarget: card, clientX: x, clientY: y, timeStamp: at } = event;
  const again =
    lastClick &&
    lastClick.card !== card &&
    at - lastClick.at < DOUBLE_CLICK_MS &&
    Math.hypot(x - lastClick.x, y - lastClick.y) < 5;
  if (again || event.detail > 1) {
    event.preventDefault();
    event.stopPropagation();
  } else lastClick = { card, x, y, at };
}

interface NeedProps {
  loop: LoopSummary;
  need: WaitingTask;
  placed?: boolean;
}

/** A reply belongs to what was asked, so a card starts afresh when the task asks something else. */
export function NeedCard(props: NeedProps) {
  const { task, parked_for, reason, candidate } = props.need;
  const asked = JSON.stringify([task.uid || task.title, parked_for, reason, candidate]);
  return <Need key={asked} {...props} asked={asked} />;
}

function Need({ loop, need, placed, asked }: NeedProps & { asked: string }) {
  const { parked_for: why, candidate } = need;
  const { id: task, title } = need.task;
  const key = `reply ${loop.id} ${task}`;
  const [begun] = useState(() => {
    const kept = localStorage.getItem(key) ?? "";
    return kept.startsWith(asked) ? kept.slice(asked.length) : "";
  });
  const query = new URLSearchParams(candidate ? { task, candidate } : { task });
  const approving = underWay(loop, "approve", task);
  const held = useFetched<HeldWork>(
    why === "approval" ? `/loops/${loop.id}/approval?${query}` : null,
    approving ? "" : loop.revision,
  );
  const files = useChangedFiles(loop.id, held.data?.changes);
  const problem = approving ? "" : held.error;
  const { error, busy, handlers } = useForm(async ({ text }) => {
    const reply = { task, text: text("reply") };
    if (why === "approval") await post(loop, "send-back", { ...reply, candidate });
    else await post(loop, "answer", reply);
    localStorage.removeItem(key);
    tell(
      loop,
      `The next attempt at ${taskName(task, "task")} is told.${loop.status === "running" ? "" : " Run the loop to go on."}`,
    );
  });
  const mark = (done: boolean) => post(loop, "mark", { task, done });
  // A barrier or a verifier has no agent to read a reply.
  async function tryAgain() {
    await post(loop, "answer", { task, text: "Try again." });
    tell(
      loop,
      loop.status === "running"
        ? `${taskName(task)} is tried again.`
        : "Run the loop to try it again.",
    );
  }

  return (
    <form
      class="card need"
      aria-label={`${capital(why)} on ${task} in ${loop.loop}`}
      {...handlers}
      onClickCapture={ignoreSecondClick}
    >
      <div class="row">
        <Badge kind={why}>{need.for_person ? "For you" : undefined}</Badge>
        <strong class="grow clip">
          <span class="faint">{task}</span> {title}
        </strong>
        {placed && <Where loop={loop} />}
      </div>
      <p class="said">
        <Said text={capital(need.reason)} />
      </p>
      {held.data && (
        <>
          <Criteria {...held.data} />
          <dl class="facts">
            <GateFacts gates={held.data.gates} />
          </dl>
          <Account text={held.data.summary} />
          <ChangedFiles loop={loop.id} range={held.data.changes} files={files} />
        </>
      )}
      {(error || problem) && <Notice tone="bad" text={error || problem || ""} />}
      {approving && <Unfinished action={approving} />}
      <div class="row wrap reply" inert={!!approving}>
        {need.can_reply && need.kind === "work" ? (
          <>
            <textarea
              name="reply"
              class="grow"
              rows={1}
              required
              aria-label={WORDS[why]?.ask}
              placeholder={WORDS[why]?.ask}
              defaultValue={begun}
              onInput={(event) => localStorage.setItem(key, asked + event.currentTarget.value)}
            />
            <button
              type="submit"
              class={`button ${why === "approval" ? "" : "primary"}`}
              aria-busy={busy}
            >
              {WORDS[why]?.action}
            </button>
          </>
        ) : (
          <>
            <span class="grow" />
            {need.can_reply ? (
              <Button label="Try again" icon={RotateCcw} look="primary" onClick={tryAgain} />
            ) : (
              !need.for_person && (
                <Button label="Reopen" icon={RotateCcw} onClick={() => mark(false)} />
              )
            )}
          </>
        )}
        {why === "approval" && (
          <Button
            label="Approve"
            icon={Check}
            look="primary"
            disabled={!files.data || !!approving}
            onClick={() => approve(loop, need)}
          />
        )}
        {why === "blocked" && <Button label="Mark done" icon={Check} onClick={() => mark(true)} />}
      </div>
    </form>
  );
}

function Ending({ loop }: { loop: LoopSummary }) {
  return (
    <article
      class="card need"
      aria-label={`Ending of ${loop.loop}`}
      onClickCapture={ignoreSecondClick}
    >
      <div class="row">
        <Standing loop={loop} />
        <span class="grow" />
        <Where loop={loop} />
      </div>
      <div class="row wrap">
        <p class="said">
          <Said text={loop.reason ?? ""} />
        </p>
        {loop.standing === "complete" ? (
          <a class="button" href={link(loop.id, "review")}>
            Review
          </a>
        ) : (
          <Button label="Run" icon={Play} onClick={() => start(loop)} />
        )}
        <Button label="Mark reviewed" icon={Check} onClick={() => markReviewed(loop)} />
      </div>
    </article>
  );
}

function ProposalWaits({ loop }: { loop: LoopSummary }) {
  return (
    <article class="card need" aria-label={`Proposal for ${loop.loop}`}>
      <div class="row">
        <Badge kind="question">Proposal</Badge>
        <span class="grow" />
        <Where loop={loop} />
      </div>
      <div class="row wrap">
        <p class="said">The planner's proposal waits for you.</p>
        <a class="button" href={link(loop.id, "tasks")}>
          Look at it
        </a>
      </div>
    </article>
  );
}

export function Inbox() {
  // An approved task stops waiting at once, but its work is still being judged.
  const judged = actions.value.flatMap((action) => {
    const loop = loops.value?.find(({ id }) => id === action.loop);
    const waits = loop?.needs.some(({ task }) => task.id === action.subject);
    return loop && action.kind === "approve" && !action.ending && !waits ? { loop, action } : [];
  });
  if (!inbox.value.length && !judged.length) {
    return (
      <Empty
        icon={CheckCheck}
        title="Nothing needs you"
        text="Questions, blockers, approvals and finished runs from all your loops arrive here."
      />
    );
  }
  return (
    <div class="page inbox">
      <h1>Inbox</h1>
      {judged.map(({ loop, action }) => (
        <article key={action.id} class="card need" onClickCapture={ignoreSecondClick}>
          <Where loop={loop} />
          <Unfinished action={action} />
        </article>
      ))}
      {inbox.value.flatMap((loop) =>
        loop.needs.length ? (
          loop.needs.map((need) => (
            <NeedCard key={`${loop.id} ${need.task.id}`} loop={loop} need={need} placed />
          ))
        ) : loop.proposal_waits ? (
          <ProposalWaits key={loop.id} loop={loop} />
        ) : (
          <Ending key={loop.id} loop={loop} />
        ),
      )}
    </div>
  );
}
