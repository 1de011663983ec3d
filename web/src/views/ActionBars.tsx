import { CircleAlert, CircleCheck, X } from "lucide-preact";
import { duration } from "../format";
import { cancel, dismissAction, stays } from "../longActions";
import { actions, now } from "../store";
import type { Action, ActionEnding, LoopSummary } from "../types";
import { Button, Said } from "../ui/basics";

export function Unfinished({ action }: { action: Action }) {
  const { title, state, lines } = action;
  const fixed = !action.can_cancel && state !== "waiting";
  return (
    <section class="action" aria-label={title}>
      <div class="row">
        <span class="spinner" />
        <strong class="clip">{state === "cancelling" ? "Cancelling…" : `${title}…`}</strong>
        <span class="grow clip faint">
          {state === "waiting" ? "Waiting for its turn" : lines.at(-1)?.replace(/^[ |!]+/, "")}
        </span>
        <small class="fixed">{duration(now.value - action.started_at)}</small>
        {fixed ? (
          <small class="fixed">Can't be cancelled</small>
        ) : (
          <Button label="Cancel" disabled={state === "cancelling"} onClick={() => cancel(action)} />
        )}
      </div>
    </section>
  );
}

function Ended({ action, ending }: { action: Action; ending: ActionEnding }) {
  const Icon = ending.bad ? CircleAlert : CircleCheck;
  return (
    <section
      class={`action ${ending.bad ? "went-badly" : "went-well"}`}
      aria-label={`${action.title}: the result`}
      aria-live="polite"
    >
      <div class="row">
        <Icon size={15} />
        <span class="said">
          <Said text={ending.text} />{" "}
          {ending.link?.match(/^https?:/) && (
            <a href={ending.link} target="_blank" rel="noreferrer">
              {ending.link}
            </a>
          )}
        </span>
        <Button bare label="Dismiss" icon={X} onClick={() => dismissAction(action)} />
      </div>
      {ending.notes.map((note) => (
        <p key={note} class="said faint">
          <Said text={note} />
        </p>
      ))}
    </section>
  );
}

/** The loop's long actions: those under way, and the endings that are still to be read. */
export function ActionBars({ loop }: { loop: LoopSummary }) {
  const mine = actions.value.filter((action) => action.loop === loop.id && !action.dismissed);
  return (
    <>
      {mine.map((action) =>
        action.ending ? (
          stays(action) && <Ended key={action.id} action={action} ending={action.ending} />
        ) : (
          <Unfinished key={action.id} action={action} />
        ),
      )}
    </>
  );
}
