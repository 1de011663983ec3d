import * as act from "./actions";
import { chooseFiles, newFile } from "./fileActions";
import { capital, MOD } from "./format";
import { merge } from "./review/MergeDialog";
import { NewLoop, planFromIdea } from "./start/NewLoop";
import {
  attempt,
  chosen,
  dialog,
  files,
  go,
  link,
  logOpen,
  loops,
  placeOf,
  TABS,
  theme,
} from "./store";
import { addTask } from "./tasks/taskActions";
import { Keys } from "./ui/basics";
import { close, Modal } from "./ui/dialogs";
import { standingOf } from "./ui/Standing";
import { Palette } from "./views/Palette";
import { listed, showOnly } from "./views/Sidebar";
import { openFile } from "./views/TextFile";

export interface Command {
  title: string;
  run: () => unknown;
  keys?: string;
  note?: string;
  also?: string; // other words that find it
}

export function newLoop() {
  dialog.value = <NewLoop />;
}

export function openPalette() {
  dialog.value = (
    <Palette commands={[...loopPlaces(), ...ofLoop(), ...general(), ...filePlaces()]} />
  );
}

export function toggleLog() {
  logOpen.value = !logOpen.value;
}

export function switchTheme() {
  const systemDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const dark = theme.value === "system" ? systemDark : theme.value === "dark";
  theme.value = dark !== systemDark ? "system" : dark ? "light" : "dark";
}

function step(by: number) {
  const all = listed.value;
  const next = all[all.findIndex((loop) => loop.id === chosen.value?.id) + by];
  if (next) go(link(next.id));
}

function showShortcuts() {
  const all = [{ title: "Command palette", keys: `${MOD} K` }, ...general(), ...ofLoop()];
  dialog.value = (
    <Modal label="Keyboard shortcuts" light>
      <div class="fields shortcuts">
        <h2>Keyboard shortcuts</h2>
        {[...all, { title: "Leave the editor", keys: "Esc" }].map(
          ({ title, keys }) =>
            keys && (
              <div key={title} class="row">
                <span class="grow">{title}</span>
                <Keys keys={keys} />
              </div>
            ),
        )}
      </div>
    </Modal>
  );
}

const general = (): Command[] => [
  { title: "New loop", keys: "N", also: "create start idea add", run: newLoop },
  { title: "Go to the inbox", keys: "I", also: "questions approvals", run: () => go("#/inbox") },
  { title: "Go to the next loop", keys: "J", run: () => step(1) },
  { title: "Go to the previous loop", keys: "K", run: () => step(-1) },
  { title: "Run the example", also: "demo", run: act.runExample },
  {
    title: "Switch between light and dark",
    also: "theme appearance mode colours colors",
    run: switchTheme,
  },
  { title: "Show the running loops", run: () => showOnly("running") },
  { title: "Show the loops to review", run: () => showOnly("needs-review") },
  { title: "Show all loops", run: () => showOnly(null) },
  { title: "Keyboard shortcuts", keys: "?", also: "help keys", run: showShortcuts },
];

/** Those that the loop's own menu shows. */
export function loopMenu(): Command[] {
  const loop = chosen.value;
  if (!loop) return [];
  const running = loop.status === "running";
  const all = [
    running &&
      loop.stopping && {
        title: "Keep running",
        also: "cancel stop",
        run: () => act.keepRunning(loop),
      },
    running &&
      !loop.stopping && { title: "Stop after this iteration", run: () => act.stop(loop, false) },
    !running && { title: "Run one iteration", run: () => act.run(loop, { once: true }) },
    { title: "Add task", keys: "T", run: () => addTask(loop) },
    { title: "Plan from an idea", also: "prd planner", run: () => planFromIdea(loop) },
    { title: "Check the set-up", also: "doctor setup", run: () => act.checkSetUp(loop) },
    { title: "Sync", also: "update behind", run: () => act.sync(loop) },
    { title: "Merge", run: () => merge(loop) },
    { title: "Open pull request", also: "pr push github", run: () => act.pullRequest(loop) },
    { title: "Rename loop", run: () => act.rename(loop) },
    { title: "Delete loop", also: "remove", run: () => act.remove(loop) },
  ];
  return all.filter((command) => command !== false);
}

function ofLoop(): Command[] {
  const loop = chosen.value;
  if (!loop) return [];
  const { save, focus } = openFile;
  const all = [
    loop.status === "running"
      ? { title: "Stop", keys: "Shift X", run: () => act.stop(loop) }
      : { title: "Run", keys: "Shift R", run: () => act.start(loop) },
    loop.status === "needs-review" && {
      title: "Mark reviewed",
      keys: "Shift M",
      run: () => act.markReviewed(loop),
    },
    { title: "Steer", keys: "S", also: "hint note", run: () => act.steer(loop) },
    ...loopMenu(),
    { title: "Show or hide the log", keys: "L", run: toggleLog },
    ...TABS.map((tab, n) => ({
      title: `Go to ${capital(tab)}`,
      keys: `${n + 1}`,
      run: () => go(link(loop.id, tab)),
    })),
    {
      title: "Edit the settings",
      also: "loop.toml config limits gates agent",
      run: () => go(link(loop.id, "files", "loop.toml")),
    },
    { title: "New file", run: () => newFile(loop.id) },
    { title: "Upload files", run: () => chooseFiles(loop.id) },
    !!focus && { title: "Edit the open file", keys: "E", run: focus },
    !!save && { title: "Save", keys: `${MOD} S`, run: save },
  ];
  return all.filter((command) => command !== false);
}

const loopPlaces = (): Command[] =>
  (loops.value ?? []).map((loop) => ({
    title: loop.loop,
    note: `${standingOf(loop).words} · ${placeOf(loop)}`,
    also: "loop",
    run: () => go(link(loop.id)),
  }));

function filePlaces(): Command[] {
  const { id = "", entries = [] } = (files.value?.id === chosen.value?.id && files.value) || {};
  return entries.map(({ path }) => ({
    title: path.replace(/^\//, ""),
    note: "File",
    run: () => go(link(id, "files", path)),
  }));
}

export function onKey(event: KeyboardEvent) {
  if (event.altKey || event.defaultPrevented || event.isComposing) return;
  const modified = event.metaKey || event.ctrlKey;
  const shifted = event.shiftKey && /^[a-z]$/i.test(event.key);
  const keys = `${modified ? `${MOD} ` : ""}${shifted ? "Shift " : ""}${event.key.toUpperCase()}`;
  const typing = (event.target as Element).closest("input, textarea, select, [contenteditable]");
  const inPalette = document.querySelector("dialog.palette");
  if (keys === `${MOD} K` && (inPalette || !dialog.value)) {
    event.preventDefault();
    return inPalette ? close() : openPalette();
  }
  if (dialog.value || (typing && !modified)) return;
  const command = [...general(), ...ofLoop()].find((one) => one.keys === keys);
  if (!command) return;
  event.preventDefault();
  attempt(command.run);
}
