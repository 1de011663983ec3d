// Unsaved text. It is kept in the browser's storage, so it outlasts the page and the server.

import { signal } from "@preact/signals";

/** The file as it was on disk when the editing began. */
export interface Basis {
  base: string;
  version: string;
}

export interface Draft extends Basis {
  text: string;
}

const PREFIX = "draft ";
const keyOf = (id: string, path: string) => `${PREFIX}${id} ${path}`;
const drafts = signal(new Map<string, Draft>());
const onlyInMemory = new Set<string>();

function hold(key: string, draft: Draft | null) {
  const next = new Map(drafts.value);
  if (draft) next.set(key, draft);
  else next.delete(key);
  drafts.value = next;
}

function load(key: string | null) {
  if (key?.startsWith(PREFIX)) hold(key, JSON.parse(localStorage.getItem(key) ?? "null"));
}

Object.keys(localStorage).forEach(load);
addEventListener("storage", (event) => load(event.key));
addEventListener("beforeunload", (event) => {
  if (onlyInMemory.size) event.preventDefault();
});

export const draftOf = (id: string, path: string) => drafts.value.get(keyOf(id, path));

export function draftPaths(id: string) {
  const start = keyOf(id, "");
  const keys = [...drafts.value.keys()].filter((key) => key.startsWith(start));
  return keys.map((key) => key.slice(start.length));
}

export function keepDraft(id: string, path: string, draft: Draft | null) {
  const key = keyOf(id, path);
  hold(key, draft);
  onlyInMemory.delete(key);
  try {
    if (draft) localStorage.setItem(key, JSON.stringify(draft));
    else localStorage.removeItem(key);
  } catch {
    onlyInMemory.add(key);
  }
}

export function moveDraft(id: string, path: string, toId: string, toPath: string) {
  const draft = draftOf(id, path);
  if (!draft) return;
  keepDraft(id, path, null);
  keepDraft(toId, toPath, draft);
}
