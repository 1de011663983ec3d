// Actions that take a while. The server runs them and reports them in its stream, so every page
// shows them, also one that is opened later.

import { computed, effect } from "@preact/signals";
import { call } from "./api";
import { actions, chosen, loops, reload, tell } from "./store";
import type { Action, LoopSummary } from "./types";

/** Start one. This returns once it is under way; its progress and its ending show by themselves. */
export async function begin(loop: { id: string }, what: string, body: object = {}) {
  const action = await call<Action>("POST", `/loops/${loop.id}/${what}`, body);
  if (!action?.id) return reload(); // it needed no time
  if (actions.value.every(({ id }) => id !== action.id)) actions.value = [...actions.value, action];
}

/** The loop's unfinished action of that kind, about that task if one is given. */
export const underWay = (loop: LoopSummary, kind?: Action["kind"], subject?: string) =>
  actions.value.find(
    (one) =>
      one.loop === loop.id &&
      !one.ending &&
      (kind ?? one.kind) === one.kind &&
      (subject ?? one.subject) === one.subject,
  );

/** Changes when an action ends. A merge need not change any of the loop's files, nor its revision. */
export const ended = computed(() =>
  actions.value.flatMap((one) => (one.ending ? one.id : [])).join(),
);

export const cancel = ({ id }: Action) => call("POST", `/actions/${id}/cancel`);
export const dismissAction = ({ id }: Action) => call("POST", `/actions/${id}/dismiss`);

/** An ending with more to read stays on its loop's page until it is dismissed. */
export const stays = ({ ending }: Action) =>
  !!ending && (ending.bad || !!ending.link || ending.notes.length > 0);

export function announceEndings() {
  const told = new Set<number>();
  effect(() => {
    for (const action of actions.value) {
      const { id, ending } = action;
      const loop = loops.value?.find((one) => one.id === action.loop);
      if (!ending || !loop || action.dismissed || told.has(id)) continue;
      told.add(id);
      if (!stays(action)) dismissAction(action).catch(() => told.delete(id));
      else if (chosen.peek()?.id === loop.id) continue;
      if (ending.text) queueMicrotask(() => tell(loop, ending.text, ending.bad));
    }
  });
}
