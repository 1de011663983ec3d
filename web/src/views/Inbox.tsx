import { Check, CheckCheck, Play, RotateCcw } from "lucide-preact";
import { useState } from "preact/hooks";
import { approve, markReviewed, post, start } from "../actions";
import { capital, lastPart } from "../format";
import { inbox, link, say } from "../store";
import type { LoopSummary, WaitingTask } from "../types";
import { Badge, Button, Empty, Notice, Said } from "../ui/basics";
import { Diff } from "../ui/Diff";
import { useForm } from "../ui/dialogs";
import { useFetched } from "../ui/fetched";

const WORDS: Record<string, { action: string; ask: string }> = {
  question: { action: "Answer", ask: "Your answer" },
  blocked: { action: "Unblock", ask: "What has changed" },
  approval: { action: "Send back", ask: "Why it should be done differently" },
};

function Where({ loop }: { loop: LoopSummary }) {
  return (
    <a class="faint clip where" href={link(loop.id, "timeline")}>
      {lastPart(loop.repository)} / {loop.loop}
    </a>
  );
}

export function NeedCard({
  loop,
  need,
  placed,
}: {
  loop: LoopSummary;
  need: WaitingTask;
  placed?: boolean;
}) {
  const { parked_for: why, candidate } = need;
  const { id: task, title } = need.task;
  const key = `reply ${loop.id} ${task}`;
  const [begun] = useState(() => localStorage.getItem(key) ?? "");
  const query = new URLSearchParams(candidate ? { task, candidate } : { task });
  const held = useFetched<{ diff: string }>(
    why === "approval" ? `/loops/${loop.id}/held?${query}` : null,
    loop.revision,
  );
  const { error, busy, handlers } = useForm(async ({ text }) => {
    const reply = { task, text: text("reply") };
    if (why === "approval") await post(loop, "send-back", { ...reply, candidate });
    else await post(loop, "answer", reply);
    localStorage.removeItem(key);
    say(
      `The next attempt at ${task} is told.${loop.status === "running" ? "" : " Run the loop to go on."}`,
    );
  });
  // A barrier or a verifier has no agent to read a reply.
  async function tryAgain() {
    await post(loop, "answer", { task, text: "Try again." });
    say(loop.status === "running" ? `${task} is tried again.` : "Run the loop to try it again.");
  }

  return (
    <form class="card need" aria-label={`${capital(why)} on ${task} in ${loop.loop}`} {...handlers}>
      <div class="row">
        <Badge kind={why} />
        <strong class="grow clip">
          <span class="faint">{task}</span> {title}
        </strong>
        {placed && <Where loop={loop} />}
      </div>
      <p class="said">
        <Said text={capital(need.reason)} />
      </p>
      {held.data?.diff && <Diff diff={held.data.diff} />}
      {(error || held.error) && <Notice tone="bad" text={error || held.error || ""} />}
      <div class="row wrap reply">
        {need.kind === "work" ? (
          <>
            <textarea
              name="reply"
              class="grow"
              rows={1}
              required
              aria-label={WORDS[why]?.ask}
              placeholder={WORDS[why]?.ask}
              defaultValue={begun}
              onInput={(event) => localStorage.setItem(key, event.currentTarget.value)}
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
            <Button label="Try again" icon={RotateCcw} look="primary" onClick={tryAgain} />
          </>
        )}
        {why === "approval" && (
          <Button
            label="Approve"
            icon={Check}
            look="primary"
            disabled={held.data === undefined}
            onClick={() => approve(loop, need)}
          />
        )}
        {why === "blocked" && (
          <Button
            label="Mark done"
            icon={Check}
            onClick={() => post(loop, "mark", { task, done: true })}
          />
        )}
      </div>
    </form>
  );
}

function Ending({ loop }: { loop: LoopSummary }) {
  return (
    <article class="card need" aria-label={`Ending of ${loop.loop}`}>
      <div class="row">
        <Badge kind={loop.outcome ?? "interrupted"} />
        <span class="grow" />
        <Where loop={loop} />
      </div>
      <div class="row wrap">
        <p class="said">
          <Said text={loop.reason ?? ""} />
        </p>
        {loop.outcome === "complete" ? (
          <a class="button" href={link(loop.id, "changes")}>
            See the changes
          </a>
        ) : (
          <Button label="Run" icon={Play} onClick={() => start(loop)} />
        )}
        <Button label="Mark reviewed" icon={Check} onClick={() => markReviewed(loop)} />
      </div>
    </article>
  );
}

export function Inbox() {
  if (!inbox.value.length) {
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
      {inbox.value.flatMap((loop) =>
        loop.needs.length ? (
          loop.needs.map((need) => (
            <NeedCard key={`${loop.id} ${need.task.id}`} loop={loop} need={need} placed />
          ))
        ) : (
          <Ending key={loop.id} loop={loop} />
        ),
      )}
    </div>
  );
}
