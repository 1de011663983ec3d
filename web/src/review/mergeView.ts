// Two versions of a file in CodeMirror's merge view. Loaded on its own, when a file is first shown.

import {
  Change,
  type Chunk,
  diff,
  getChunks,
  MergeView,
  uncollapseUnchanged,
  unifiedMergeView,
} from "@codemirror/merge";
import { Compartment, EditorState, type Extension, Text } from "@codemirror/state";
import {
  Decoration,
  EditorView,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  WidgetType,
} from "@codemirror/view";
import type { FileTexts } from "../types";
import { syntaxColours } from "./languages";

export type Side = "before" | "after";

/** Something to show under a line. */
export interface Note {
  side: Side;
  line: number;
  element: HTMLElement;
}

export interface Options {
  path: string;
  texts: Omit<FileTexts, "hunks"> & Partial<FileTexts>;
  split: boolean;
  whole: boolean; // unchanged lines are not folded
  onLine?: (side: Side, line: number, quote: string, extend: boolean) => void;
}

export type OpenComparison = ReturnType<typeof openComparison>;

const WORD_DIFF = { scanLimit: 2000, timeout: 20 };
const WORD_DIFF_MS = 100; // for a whole file; after that, whole lines are marked
const LONGEST_REMOVAL = 2000; // a unified view draws all of a removal's lines at once

/** Carriage returns are shown only where they tell something: in mixed or changed line endings. */
function documents({ before, after }: Options["texts"]) {
  const both = before !== null && after !== null;
  const crlf = ![before, after].some((text) => /(^|[^\r])\n/.test(text ?? ""));
  const read = (text: string | null) =>
    Text.of((both ? (text ?? "") : (text ?? "").replace(/\r?\n$/, "")).split(crlf ? "\r\n" : "\n"));
  return { before: read(before), after: read(after) };
}

/** git says which lines changed, which is exact at any size. Words are compared within those. */
function changesIn(hunks: FileTexts["hunks"], before: Text, after: Text) {
  const start = (doc: Text, line: number) =>
    line < doc.lines ? doc.line(line + 1).from : doc.length;
  const deadline = performance.now() + WORD_DIFF_MS;
  return hunks.flatMap(([oldLine, removed, newLine, added]) => {
    const [fromA, toA] = [start(before, oldLine), start(before, oldLine + removed)];
    const [fromB, toB] = [start(after, newLine), start(after, newLine + added)];
    if (!removed || !added || performance.now() > deadline) {
      return new Change(fromA, toA, fromB, toB);
    }
    return diff(before.sliceString(fromA, toA), after.sliceString(fromB, toB), WORD_DIFF).map(
      (one) => new Change(fromA + one.fromA, fromA + one.toA, fromB + one.fromB, fromB + one.toB),
    );
  });
}

/** The place in the other version that matches `at`: for a changed line, its chunk's start. */
function across(chunks: readonly Chunk[], side: Side, at: number) {
  const own = (chunk: Chunk) => (side === "before" ? chunk.fromA : chunk.fromB);
  const chunk = chunks.findLast((one) => own(one) <= at);
  if (!chunk) return { at, changed: false };
  const { fromA, toA, fromB, toB } = chunk;
  const [end, from, to] = side === "before" ? [toA, fromB, toB] : [toB, fromA, toA];
  return at < end ? { at: from, changed: true } : { at: to + at - end, changed: false };
}

class NoteWidget extends WidgetType {
  constructor(readonly element: HTMLElement) {
    super();
  }
  eq(other: NoteWidget) {
    return this.element === other.element;
  }
  toDOM() {
    return this.element;
  }
}

/** A unified view draws removed lines in widgets, which have no numbers of their own. */
function numberRemovedLines(view: EditorView, before: Text) {
  const chunks = getChunks(view.state)?.chunks ?? [];
  for (const widget of view.contentDOM.querySelectorAll(".cm-deletedChunk")) {
    const lines = widget.querySelectorAll<HTMLElement>(".cm-deletedLine:not([data-line])");
    if (!lines.length) continue;
    const at = view.posAtDOM(widget);
    const first = before.lineAt(chunks.find((one) => one.fromB === at)?.fromA ?? 0).number;
    for (const [n, line] of lines.entries()) line.dataset.line = `${first + n}`;
  }
}

export function openComparison(parent: HTMLElement, options: Options) {
  const { path, texts, whole, onLine } = options;
  const docs = documents(texts);
  const notes = new Compartment();
  // After a file's last newline, the editor has one more line than the file.
  const exists = (side: Side, line: number) =>
    line !== docs[side].lines ||
    texts.before === null ||
    texts.after === null ||
    !texts[side]?.endsWith("\n");
  const pick = (side: Side, line: number, extend = false) => {
    if (exists(side, line)) onLine?.(side, line, docs[side].line(line).text, extend);
    return true;
  };
  const common = (side: Side): Extension => [
    [syntaxColours(path), highlightSpecialChars(), EditorView.lineWrapping, notes.of([])],
    EditorState.readOnly.of(true),
    EditorView.contentAttributes.of({ "aria-label": `${path}, ${side}`, inputmode: "none" }),
    lineNumbers({
      formatNumber: (line) => (exists(side, line) ? `${line}` : ""),
      domEventHandlers: {
        click(view, block, event) {
          if (!(event.target as Element).textContent) return false; // beside a note or a fold
          return pick(
            side,
            view.state.doc.lineAt(block.from).number,
            (event as MouseEvent).shiftKey,
          );
        },
      },
    }),
    keymap.of([
      {
        key: "c",
        run: ({ state }) => pick(side, state.doc.lineAt(state.selection.main.head).number),
      },
      { key: "Escape", run: (view) => view.contentDOM.blur() ?? true },
    ]),
  ];
  const { hunks } = texts;
  const merging = {
    gutter: false,
    collapseUnchanged: whole ? undefined : { margin: 3, minSize: 4 },
    diffConfig: hunks ? { override: () => changesIn(hunks, docs.before, docs.after) } : undefined,
  };

  const views: Partial<Record<Side, EditorView>> = {};
  let owner: { destroy(): void };
  if (texts.before === null || texts.after === null) {
    const side = texts.after === null ? "before" : "after";
    const look = EditorView.editorAttributes.of({ class: `only-${side}` });
    owner = views[side] = new EditorView({
      parent,
      doc: docs[side],
      extensions: [common(side), look],
    });
  } else if (options.split || hunks?.some(([, removed]) => removed > LONGEST_REMOVAL)) {
    const a = { doc: docs.before, extensions: common("before") };
    const b = { doc: docs.after, extensions: common("after") };
    const pair = new MergeView({ parent, a, b, ...merging });
    [owner, views.before, views.after] = [pair, pair.a, pair.b];
  } else {
    const extensions = [
      common("after"),
      unifiedMergeView({ original: docs.before, mergeControls: false, ...merging }),
      EditorView.updateListener.of(({ view }) => numberRemovedLines(view, docs.before)),
    ];
    const view = new EditorView({ parent, doc: docs.after, extensions });
    view.dom.addEventListener("click", ({ target, clientX }) => {
      const { line } = (target as HTMLElement).dataset;
      if (line && clientX < view.contentDOM.getBoundingClientRect().left) pick("before", +line);
    });
    owner = views.after = view;
  }

  const chunks = (views.after && getChunks(views.after.state)?.chunks) ?? [];
  function showNotes(all: Note[]) {
    for (const [side, view] of Object.entries(views)) {
      const places = all.map((note) => {
        const { from } = docs[note.side].line(Math.min(note.line, docs[note.side].lines));
        const place = note.side === side ? { at: from } : across(chunks, note.side, from);
        const line = view.state.doc.lineAt(Math.min(place.at, view.state.doc.length));
        return { note, line, removed: "changed" in place && place.changed };
      });
      const widgets = places
        .filter(({ note }) => note.side === side || !views[note.side])
        .map(({ note, line, removed }) =>
          Decoration.widget({
            widget: new NoteWidget(note.element),
            block: true,
            side: removed ? 0 : 1,
          }).range(removed ? line.from : line.to),
        );
      view.dispatch({
        effects: [
          ...places.map(({ line }) => uncollapseUnchanged.of(view.lineBlockAt(line.from).from)),
          notes.reconfigure(EditorView.decorations.of(Decoration.set(widgets, true))),
        ],
      });
    }
  }
  return { showNotes, destroy: () => owner.destroy() };
}
