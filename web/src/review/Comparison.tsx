import { type ComponentChild, render } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../store";
import { Notice } from "../ui/basics";
import type { OpenComparison, Options, Side } from "./mergeView";
import "./review.css";

export interface LineNote {
  key: string;
  side: Side;
  line: number;
  content: ComponentChild;
}

interface Props extends Pick<Options, "path" | "texts" | "onLine"> {
  split?: boolean;
  whole?: boolean;
  notes?: LineNote[];
  height?: number; // held until it is drawn, so that the page doesn't jump
}

/** Two versions of a text, with what changed marked. */
export function Comparison(props: Props) {
  const { path, texts, split = false, whole = false, notes = [] } = props;
  const parent = useRef<HTMLDivElement>(null);
  const onLine = useRef(props.onLine);
  onLine.current = props.onLine;
  const elements = useRef(new Map<string, HTMLElement>()).current;
  const [open, setOpen] = useState<OpenComparison>();
  const [error, setError] = useState("");

  useEffect(() => {
    const opening = import("./mergeView").then(({ openComparison }) => {
      if (!parent.current) return;
      const opened = openComparison(parent.current, {
        ...{ path, texts, split, whole },
        onLine: (...picked) => onLine.current?.(...picked),
      });
      setOpen(opened);
      return opened;
    });
    const settled = opening.catch((fault) => setError(messageOf(fault)));
    return () => void settled.then((opened) => opened?.destroy());
  }, [path, texts.before, texts.after, split, whole]);

  // The editor owns its part of the page, so each note is drawn apart and handed to it.
  function drop(key: string, element: HTMLElement) {
    render(null, element);
    elements.delete(key);
  }
  useLayoutEffect(() => {
    for (const [key, element] of elements) {
      if (!notes.some((note) => note.key === key)) drop(key, element);
    }
    if (!open) return;
    const placed = notes.map((note) => {
      const element = elements.get(note.key) ?? document.createElement("div");
      elements.set(note.key, element);
      render(note.content, element);
      return { ...note, element };
    });
    open.showNotes(placed);
  }, [open, notes.map((note) => note.key).join()]);
  useEffect(() => () => new Map(elements).forEach((element, key) => void drop(key, element)), []);

  if (error) return <Notice tone="bad" text={`It can't be shown: ${error}`} />;
  return (
    <div
      class={`comparison ${props.onLine ? "commentable" : ""}`}
      style={{ minHeight: open ? undefined : `${props.height ?? 0}px` }}
      ref={parent}
    />
  );
}
