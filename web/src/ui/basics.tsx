import { CircleAlert, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { attempt } from "../store";

interface ButtonProps {
  label: string;
  icon?: LucideIcon;
  bare?: boolean; // the icon alone
  look?: "primary" | "danger" | "quiet";
  disabled?: boolean;
  name?: string; // for a screen reader, where several buttons have one label
  onClick: () => unknown;
}

/** It spins until what it started is done, and a failure is shown. */
export function Button({ label, icon: Icon, bare, look, disabled, name, onClick }: ButtonProps) {
  const [busy, setBusy] = useState(false);
  async function click() {
    if (busy) return;
    setBusy(true);
    await attempt(onClick);
    setBusy(false);
  }
  return (
    <button
      type="button"
      class={`button ${look ?? (bare ? "quiet" : "")} ${bare ? "bare" : ""}`}
      aria-label={name ?? label}
      aria-busy={busy}
      title={bare ? label : undefined}
      disabled={disabled}
      onClick={click}
    >
      {busy && Icon ? <span class="spinner" /> : Icon && <Icon size={14} />}
      {!bare && <span>{label}</span>}
    </button>
  );
}

export function Badge({ kind, children }: { kind: string; children?: ComponentChildren }) {
  return (
    <span class={`badge is-${kind}`}>
      <span class="dot" />
      {children ?? kind.charAt(0).toUpperCase() + kind.slice(1).replace("-", " ")}
    </span>
  );
}

export function Meter({ value, of, label }: { value: number; of: number; label: string }) {
  return <progress class="meter" value={value} max={of || 1} aria-label={label} />;
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  text?: string;
  children?: ComponentChildren;
}

export function Empty({ icon: Icon, title, text, children }: EmptyProps) {
  return (
    <div class="empty">
      <span class="emblem">
        <Icon size={22} strokeWidth={1.6} />
      </span>
      <h2>{title}</h2>
      {text && (
        <p>
          <Said text={text} />
        </p>
      )}
      {children && <div class="row wrap">{children}</div>}
    </div>
  );
}

interface NoticeProps {
  tone: "bad" | "warning";
  text: string;
  children?: ComponentChildren;
}

export function Notice({ tone, text, children }: NoticeProps) {
  return (
    <div class={`notice ${tone}`} role="alert">
      <CircleAlert size={15} />
      <span class="said">
        <Said text={text} />
      </span>
      {children}
    </div>
  );
}

/** Plain text, with what is between backticks set as code. */
export function Said({ text }: { text: string }) {
  return (
    <>
      {text.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? <code key={part}>{part}</code> : part))}
    </>
  );
}

export function Keys({ keys }: { keys: string }) {
  return (
    <span class="keys">
      {keys.split(" ").map((key) => (
        <kbd key={key}>{key}</kbd>
      ))}
    </span>
  );
}
