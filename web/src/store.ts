import { computed, effect, signal } from "@preact/signals";
import type { ComponentChild } from "preact";
import { addressOf, call, connection, follow } from "./api";
import type { Action, FileEntry, LoopSummary } from "./types";

export const TABS = ["files", "tasks", "timeline", "review"] as const;
export type Tab = (typeof TABS)[number];

function parse() {
  const [, page = "", id = "", tab, ...rest] = location.hash.split("/");
  let item = rest.join("/");
  try {
    item = decodeURIComponent(item);
  } catch {
    // A stray % in a typed address is taken as it stands.
  }
  const named = tab === "changes" ? "review" : tab; // as older bookmarks have it
  return { page, id, tab: TABS.find((one) => one === named) ?? "files", item };
}

export const route = signal(parse());
addEventListener("hashchange", () => {
  route.value = parse();
  sidebarOpen.value = false;
});

export const link = (id: string, tab: Tab = route.peek().tab, item: string | number = "") =>
  `#/loops/${id}/${tab}${item === "" ? "" : `/${encodeURIComponent(item)}`}`;

export function go(address: string) {
  location.hash = address;
  route.value = parse();
}

/** A signal whose value is remembered in this browser. */
export function remembered<T>(key: string, initial: T) {
  const kept = signal<T>(JSON.parse(localStorage.getItem(key) ?? "null") ?? initial);
  effect(() => {
    const text = JSON.stringify(kept.value);
    try {
      localStorage.setItem(key, text);
    } catch {
      // Storage is full: the preference lasts as long as the page.
    }
  });
  return kept;
}

export const loops = signal<LoopSummary[] | null>(null);
export const actions = signal<Action[]>([]);
export const files = signal<{ id: string; entries: FileEntry[] } | null>(null);
export const dialog = signal<ComponentChild>(null);
export const sidebarOpen = signal(false);
export const logOpen = remembered("log", false);
export const theme = remembered<"system" | "light" | "dark">("theme", "system");
export const now = signal(Date.now() / 1000);

const chosenId = computed(() => route.value.id);
export const chosen = computed(() => loops.value?.find((loop) => loop.id === chosenId.value));

const repositories = computed(() => [...new Set(loops.value?.map((loop) => loop.repository))]);

/** The end of the repository's path: as much as tells it from the others. */
export function placeOf({ repository }: { repository: string }) {
  const parts = repository.split("/");
  const others = repositories.value.filter((other) => other !== repository);
  const ends = parts.map((_, n) => parts.slice(-n - 1).join("/"));
  return ends.find((end) => others.every((other) => !other.endsWith(`/${end}`))) ?? repository;
}

/** Loops with something for a person: a task or a proposal that waits, or an unseen ending. */
export const inbox = computed(() =>
  (loops.value ?? [])
    .filter((loop) => loop.needs.length || loop.proposal_waits || loop.status === "needs-review")
    .sort((a, b) => Math.sign(b.needs.length) - Math.sign(a.needs.length)),
);

export async function reload() {
  loops.value = await call<LoopSummary[]>("GET", "/loops");
}

export async function reloadFiles(id: string) {
  const entries = await call<FileEntry[]>("GET", `/loops/${id}/files`);
  if (id === chosenId.value) files.value = { id, entries };
}

export interface Toast {
  text: string;
  bad: boolean;
}
export const toasts = signal<Toast[]>([]);
export const dismiss = (toast: Toast) => {
  toasts.value = toasts.value.filter((other) => other !== toast);
};

export function say(text: string, bad = false) {
  const toast = { text, bad };
  toasts.value = [...toasts.value.filter((other) => other.text !== text).slice(-2), toast];
  setTimeout(() => dismiss(toast), bad ? 20_000 : 4000);
}

/** A toast may be read on another loop's page, so it names its own. */
export const tell = (loop: { loop: string }, text: string, bad = false) =>
  say(`${loop.loop}: ${text}`, bad);

export const messageOf = (fault: unknown) => (fault instanceof Error ? fault.message : `${fault}`);

/** Do it, and show why if it fails. */
export async function attempt(work: () => unknown) {
  try {
    await work();
  } catch (fault) {
    say(messageOf(fault), true);
  }
}

export function connect() {
  setInterval(() => {
    now.value = Date.now() / 1000;
  }, 1000);
  effect(() => {
    document.documentElement.dataset.theme = theme.value;
  });
  effect(() => {
    const waiting = inbox.value.length ? `(${inbox.value.length}) ` : "";
    document.title = `${waiting}${chosen.value ? `${chosen.value.loop} · ` : ""}Ralph`;
  });
  effect(() => {
    const id = chosenId.value;
    return follow(
      () => addressOf("/events", id ? { loop: id } : {}),
      {
        loops(all: LoopSummary[]) {
          loops.value = all;
          connection.value = "live";
        },
        actions(all: Action[]) {
          actions.value = all;
        },
        files(entries: FileEntry[]) {
          files.value = { id, entries };
        },
      },
      // A stream doesn't say why it failed; a plain request does.
      () =>
        reload().catch((fault) => {
          if (fault.status !== 401) connection.value = "lost";
        }),
    );
  });
}
