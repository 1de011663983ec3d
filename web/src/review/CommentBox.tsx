import { Pencil, Trash2 } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { Button } from "../ui/basics";
import { type Comment, changeComment, commentsIn, dropComments, editing, isWritten } from "./marks";

export function linesOf({ line, last_line, side }: Comment) {
  if (line === null) return "the file";
  return last_line
    ? `lines ${line} to ${last_line}`
    : `${side === "before" ? "old " : ""}line ${line}`;
}

/** Each keystroke is kept, so nothing is lost by scrolling away or closing the page. */
export function CommentBox({ loop, id }: { loop: string; id: string }) {
  const comment = commentsIn(loop).find((one) => one.id === id);
  const open = editing.value === id || (comment && !isWritten(comment));
  const area = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    if (editing.peek() === id) area.current?.focus();
  }, [open]);
  if (!comment) return null;
  const drop = () => dropComments(loop, [id]);
  function finish() {
    editing.value = "";
    if (!area.current?.value.trim()) drop();
  }
  function onKeyDown(event: KeyboardEvent) {
    event.stopPropagation(); // or the editor around it would take the key
    const submits = event.key === "Enter" && (event.metaKey || event.ctrlKey);
    if (submits || event.key === "Escape") finish();
  }
  return (
    <div class="comment">
      {open ? (
        <div class="card stack">
          <textarea
            ref={area}
            rows={2}
            aria-label={`Comment on ${linesOf(comment)}`}
            placeholder={`What should change in ${linesOf(comment)}?`}
            value={comment.text}
            onKeyDown={onKeyDown}
            onInput={(event) => {
              editing.value = id;
              changeComment(loop, id, { text: event.currentTarget.value });
            }}
          />
          <div class="row wrap">
            <small class="grow">It is sent with Request changes.</small>
            <Button label="Discard" look="quiet" onClick={drop} />
            <Button label="Add comment" look="primary" onClick={finish} />
          </div>
        </div>
      ) : (
        <div class="card">
          <div class="row">
            <small class="grow">Your comment on {linesOf(comment)}, not sent yet</small>
            <Button
              bare
              label="Edit the comment"
              icon={Pencil}
              onClick={() => {
                editing.value = id;
              }}
            />
            <Button bare label="Delete the comment" icon={Trash2} onClick={drop} />
          </div>
          <p class="said">{comment.text}</p>
        </div>
      )}
    </div>
  );
}
