// Loaded on its own, so that the rest of the page doesn't wait for it.

import {
  defaultKeymap,
  history,
  historyKeymap,
  invertedEffects,
  isolateHistory,
} from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import { markdownKeymap, markdownLanguage } from "@codemirror/lang-markdown";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  StreamLanguage,
  syntaxHighlighting,
} from "@codemirror/language";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { search, searchKeymap } from "@codemirror/search";
import { Annotation, type Extension, StateEffect, Transaction } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { Basis } from "../drafts";
import type { FileProblem } from "../types";

const LANGUAGES: Record<string, () => Extension> = {
  json,
  md: () => [markdownLanguage, keymap.of(markdownKeymap)],
  toml: () => StreamLanguage.define(toml),
};

const colours = HighlightStyle.define([
  { tag: tags.heading, fontWeight: "700" },
  { tag: tags.strong, fontWeight: "700" },
  { tag: tags.emphasis, fontStyle: "italic" },
  { tag: [tags.propertyName, tags.link], color: "var(--accent-text)" },
  { tag: [tags.string, tags.monospace], color: "var(--good)" },
  { tag: [tags.number, tags.atom, tags.bool, tags.null], color: "var(--warning)" },
  { tag: [tags.comment, tags.processingInstruction, tags.quote], color: "var(--faint)" },
]);
const fromOutside = Annotation.define<boolean>();
// Undoing a discard or a merge brings back text that was written over an older file, and says so.
const rebased = StateEffect.define<{ from: Basis; to: Basis }>();
const undoRebase = invertedEffects.of(({ effects }) =>
  effects.flatMap((one) =>
    one.is(rebased) ? rebased.of({ from: one.value.to, to: one.value.from }) : [],
  ),
);

export type Editor = ReturnType<typeof openEditor>;

export function openEditor(
  parent: Element,
  path: string,
  doc: string,
  edited: (text: string, basis?: Basis) => void,
) {
  const leave = { key: "Escape", run: (view: EditorView) => view.contentDOM.blur() ?? true };
  const view = new EditorView({
    parent,
    doc,
    extensions: [
      LANGUAGES[path.split(".").at(-1)?.toLowerCase() ?? ""]?.() ?? [],
      [lintGutter(), lineNumbers(), highlightActiveLine(), EditorView.lineWrapping],
      [history(), undoRebase, indentOnInput(), bracketMatching(), search({ top: true })],
      syntaxHighlighting(colours),
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap, leave]),
      EditorView.contentAttributes.of({ "aria-label": `Text of ${path}` }),
      EditorView.updateListener.of((update) => {
        const own = update.transactions.some(
          (one) => one.docChanged && !one.annotation(fromOutside),
        );
        const effects = update.transactions.flatMap((one) => one.effects);
        const basis = effects.findLast((one) => one.is(rebased))?.value.to;
        if (own) edited(update.state.doc.toString(), basis);
      }),
    ],
  });
  const lineAt = (line: number) => view.state.doc.line(Math.min(line, view.state.doc.lines));
  return {
    destroy: () => view.destroy(),
    focus: () => view.focus(),
    /** Only what differs is replaced, so the cursor and the scroll position stay. */
    show(text: string, undoable?: { from: Basis; to: Basis }) {
      const old = view.state.doc.toString();
      if (old === text) return;
      const shorter = Math.min(old.length, text.length);
      let [from, back] = [0, 0];
      while (from < shorter && old[from] === text[from]) from++;
      while (back < shorter - from && old.at(-1 - back) === text.at(-1 - back)) back++;
      view.dispatch({
        changes: { from, to: old.length - back, insert: text.slice(from, text.length - back) },
        effects: undoable ? rebased.of(undoable) : [],
        annotations: [
          fromOutside.of(true),
          undoable ? isolateHistory.of("full") : Transaction.addToHistory.of(false),
        ],
      });
    },
    mark(problems: FileProblem[]) {
      const marks = problems.map(({ line, message }) => {
        const { from, to, text } = lineAt(line);
        const indent = text.length - text.trimStart().length;
        return { from: from + indent, to, message, severity: "error" as const };
      });
      view.dispatch(setDiagnostics(view.state, marks));
    },
    goTo(line: number) {
      view.dispatch({ selection: { anchor: lineAt(line).to }, scrollIntoView: true });
      view.focus();
    },
  };
}
