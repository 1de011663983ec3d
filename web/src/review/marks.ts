// A reviewer's viewed marks and unsent comments. They are kept in the browser's storage.

import { type Signal, signal } from "@preact/signals";
import type { ChangedFile } from "../types";
import type { Side } from "./mergeView";

export interface Comment {
  id: string;
  path: string;
  blob: string; // the version of the file that the lines are counted in
  base: string;
  commit: string;
  side: Side;
  line: number | null; // null: about the whole file
  last_line?: number;
  quote: string;
  text: string;
}

const lists = new Map<string, Signal<unknown[]>>();
const read = (key: string): unknown[] => JSON.parse(localStorage.getItem(key) ?? "[]");
addEventListener("storage", ({ key }) => {
  const list = lists.get(key ?? "");
  if (key && list) list.value = read(key);
});

/** A list that every tab shares. */
function stored<T>(key: string) {
  const list = (lists.get(key) ?? signal(read(key))) as Signal<T[]>;
  lists.set(key, list);
  function keep(items: T[]) {
    list.value = items;
    if (items.length) localStorage.setItem(key, JSON.stringify(items));
    else localStorage.removeItem(key);
  }
  return { list, keep };
}

const MOST_VIEWED = 5000;
const viewed = (loop: string) => stored<string>(`viewed ${loop}`);
const comments = (loop: string) => stored<Comment>(`comments ${loop}`);

/** A mark is for these two versions, so it goes when the file changes again. */
export const versionsOf = ({ path, before, after }: ChangedFile) =>
  [before?.blob.slice(0, 10), after?.blob.slice(0, 10), after?.mode, path].join(" ");

export const viewedIn = (loop: string) => new Set(viewed(loop).list.value);

export function markViewed(loop: string, file: ChangedFile, on: boolean) {
  const { list, keep } = viewed(loop);
  const others = list.value.filter((mark) => mark !== versionsOf(file));
  keep(on ? [...others.slice(-MOST_VIEWED), versionsOf(file)] : others);
}

export const commentsIn = (loop: string) => comments(loop).list.value;

/** The comment whose box is open. */
export const editing = signal("");

export function addComment(loop: string, place: Omit<Comment, "id" | "text">) {
  const id = crypto.randomUUID();
  comments(loop).keep([...unsentIn(loop), { ...place, id, text: "" }]);
  editing.value = id;
}

export const isWritten = (comment: Comment) => comment.text.trim() !== "";

export const unsentIn = (loop: string) => commentsIn(loop).filter(isWritten);

export function changeComment(loop: string, id: string, change: Partial<Comment>) {
  comments(loop).keep(commentsIn(loop).map((one) => (one.id === id ? { ...one, ...change } : one)));
}

export function dropComments(loop: string, ids: string[]) {
  comments(loop).keep(commentsIn(loop).filter((one) => !ids.includes(one.id)));
}

/** For a loop that is renamed, or with no `to`, deleted. */
export function moveMarks(loop: string, to?: string) {
  if (to) {
    comments(to).keep(commentsIn(loop));
    viewed(to).keep([...viewedIn(loop)]);
  }
  comments(loop).keep([]);
  viewed(loop).keep([]);
}
