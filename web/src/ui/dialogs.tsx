import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { linesOf } from "../format";
import { dialog, messageOf } from "../store";
import { Button, Notice, Said } from "./basics";

export function close() {
  dialog.value = null;
}

interface ModalProps {
  label: string;
  look?: string;
  light?: boolean; // it holds nothing typed, so a click outside may close it
  children: ComponentChildren;
}

export function Modal({ label, look, light, children }: ModalProps) {
  const element = useRef<HTMLDialogElement>(null);
  const typed = useRef(false);
  const [warned, setWarned] = useState(false);
  useLayoutEffect(() => {
    const box = element.current;
    const before = document.activeElement;
    box?.showModal();
    const first = document.activeElement;
    // A name that is offered is selected, up to a file's extension, so that typing replaces it.
    if (first instanceof HTMLInputElement && first.type === "text") {
      first.setSelectionRange(0, first.value.replace(/(?<=.)\.\w+$/, "").length);
    }
    box?.addEventListener("click", (event) => light && event.target === box && close());
    return () => {
      box?.close();
      if (before instanceof HTMLElement) before.focus();
    };
  }, [light]);
  function onKeyDown(event: KeyboardEvent) {
    const atRisk = event.key === "Escape" && typed.current && !light;
    if (atRisk && !warned) event.preventDefault();
    setWarned(atRisk);
  }
  return (
    <dialog
      ref={element}
      class={look}
      aria-label={label}
      onCancel={close}
      onKeyDown={onKeyDown}
      onInput={() => {
        typed.current = true;
        setWarned(false);
      }}
    >
      {warned && <Notice tone="warning" text="Press Esc again to drop what you typed." />}
      {children}
    </dialog>
  );
}

export interface Values {
  text(name: string): string;
  all(name: string): string[];
  lines(name: string): string[];
}

/** Submits with Enter, or with the modifier and Enter in a text area. What was typed stays on a failure. */
export function useForm(submit: (values: Values) => unknown) {
  const [error, setError] = useState("");
  const [busy, setBusy] = useState(false);
  async function onSubmit(event: Event) {
    event.preventDefault();
    if (busy) return;
    const data = new FormData(event.currentTarget as HTMLFormElement);
    const text = (name: string) => `${data.get(name) ?? ""}`.trim();
    setBusy(true);
    setError("");
    try {
      await submit({
        text,
        all: (name) => data.getAll(name).map(String),
        lines: (name) => linesOf(text(name)),
      });
    } catch (fault) {
      setError(messageOf(fault));
    }
    setBusy(false);
  }
  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) {
      (event.currentTarget as HTMLFormElement).requestSubmit();
    }
  }
  return { error, busy, handlers: { onSubmit, onKeyDown } };
}

interface FormProps {
  title: string;
  text?: string;
  action: string;
  danger?: boolean;
  look?: string;
  submit: (values: Values) => unknown;
  children?: ComponentChildren;
}

export function FormDialog({ title, text, action, danger, look, submit, children }: FormProps) {
  const { error, busy, handlers } = useForm(async (values) => {
    const shown = dialog.value;
    await submit(values);
    if (dialog.value === shown) close();
  });
  return (
    <Modal label={title} look={look}>
      <form {...handlers}>
        <div class="fields">
          <h2>{title}</h2>
          {text && (
            <p class="faint">
              <Said text={text} />
            </p>
          )}
          {children}
        </div>
        {error && <Notice tone="bad" text={error} />}
        <footer>
          <Button label="Cancel" disabled={busy} onClick={close} />
          <button type="submit" class={`button ${danger ? "danger" : "primary"}`} aria-busy={busy}>
            {busy && <span class="spinner" />}
            {action}
          </button>
        </footer>
      </form>
    </Modal>
  );
}

interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  value?: string | number;
  placeholder?: string;
  rows?: number;
  required?: boolean;
  code?: boolean;
}

export function Field({ label, hint, value, rows, code, ...rest }: FieldProps) {
  const shared = { ...rest, defaultValue: `${value ?? ""}`, class: code ? "code" : undefined };
  const id = `field-${rest.name}`;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {rows ? (
        <textarea id={id} rows={rows} {...shared} />
      ) : (
        <input id={id} autocomplete="off" spellcheck={false} {...shared} />
      )}
      {hint && <small>{hint}</small>}
    </div>
  );
}
