import { Contrast, KeyRound, Menu, Play, Plus, Repeat, Search, SearchX, X } from "lucide-preact";
import { useLayoutEffect } from "preact/hooks";
import { runExample } from "../actions";
import { connection } from "../api";
import { newLoop, openPalette, switchTheme } from "../commands";
import { draftOf, draftPaths } from "../drafts";
import { count, MOD } from "../format";
import {
  chosen,
  dialog,
  dismiss,
  link,
  loops,
  remembered,
  route,
  sidebarOpen,
  toasts,
} from "../store";
import type { LoopSummary } from "../types";
import { Button, Empty, Keys, Notice, Said } from "../ui/basics";
import { Splitter } from "../ui/Splitter";
import { Inbox } from "./Inbox";
import { LoopPage } from "./LoopPage";
import { only, Sidebar, showOnly } from "./Sidebar";

const width = remembered("loops width", 256);

function Count({ status, words }: { status: LoopSummary["status"] | null; words?: string }) {
  const many = (loops.value ?? []).filter((loop) => !status || loop.status === status).length;
  const filter = () => showOnly(only.value === status ? null : status);
  return (
    <button
      type="button"
      class={`button quiet count is-${many ? status : "idle"}`}
      aria-pressed={!!status && only.value === status}
      onClick={filter}
    >
      {status && <span class="dot" />}
      {words ? `${many} ${words}` : count(many, "loop")}
    </button>
  );
}

function TopBar() {
  function toggle() {
    sidebarOpen.value = !sidebarOpen.value;
  }
  return (
    <header class="topbar">
      <span class="narrow-only">
        <Button bare label="Show the loops" icon={Menu} onClick={toggle} />
      </span>
      <a class="brand wide-only" href="#/">
        <img src="/icon.svg" alt="" width={20} height={20} /> Ralph
      </a>
      <Count status={null} />
      <Count status="running" words="running" />
      <Count status="needs-review" words="to review" />
      <span class="grow" />
      <button
        type="button"
        class="button search"
        aria-label="Command palette"
        onClick={openPalette}
      >
        <Search size={14} />
        <span class="grow wide-only">Search or run a command</span>
        <span class="wide-only">
          <Keys keys={`${MOD} K`} />
        </span>
      </button>
      <Button bare label="Switch between light and dark" icon={Contrast} onClick={switchTheme} />
    </header>
  );
}

function Page() {
  const { page, id } = route.value;
  const first = loops.value?.[0];
  useLayoutEffect(() => {
    if (!page && first) location.replace(link(first.id, first.problem ? "files" : "tasks"));
  }, [page, first]);
  if (!loops.value) return null;
  if (page === "inbox") return <Inbox />;
  if (chosen.value) return <LoopPage key={id} loop={chosen.value} />;
  if (!page && first) return null;
  if (page) {
    return (
      <Empty icon={SearchX} title="No such loop" text="It may have been renamed or deleted.">
        {draftPaths(id).map((path) => (
          <label key={path} class="field rescued">
            Your unsaved text for {path}
            <textarea class="code" rows={8} readOnly value={draftOf(id, path)?.text} />
          </label>
        ))}
      </Empty>
    );
  }
  return (
    <Empty
      icon={Repeat}
      title="Start your first loop"
      text="Say what should be built. An agent works through the plan, and only what passes your checks is kept. The example runs in a scratch repository with a scripted agent, so it needs no login and costs nothing."
    >
      <Button label="Create a loop" icon={Plus} look="primary" onClick={newLoop} />
      <Button label="Run the example" icon={Play} onClick={runExample} />
    </Empty>
  );
}

export function App() {
  if (connection.value === "locked") {
    return (
      <Empty
        icon={KeyRound}
        title="This window needs the token"
        text="Open the address that `ralph app` printed. The token in it changes each time the app starts. Unsaved text is kept."
      />
    );
  }
  return (
    <>
      <TopBar />
      {connection.value === "lost" && (
        <Notice
          tone="warning"
          text="Reconnecting to `ralph app`… Loops keep running, and unsaved text is kept."
        />
      )}
      <div class={`shell ${sidebarOpen.value ? "sidebar-open" : ""}`}>
        <Sidebar width={width.value} onNew={newLoop} />
        <Splitter label="Width of the loops panel" size={width} least={200} most={480} />
        <main
          onPointerDown={() => {
            sidebarOpen.value = false;
          }}
        >
          <Page />
        </main>
      </div>
      {dialog.value}
      <div class="toasts" role="status" style={{ "--width": `${width}px` }}>
        {toasts.value.map((toast) => (
          <div key={toast.text} class={`toast ${toast.bad ? "failed" : ""}`}>
            <span class="said">
              <Said text={toast.text} />
            </span>
            <Button bare label="Dismiss" icon={X} onClick={() => dismiss(toast)} />
          </div>
        ))}
      </div>
    </>
  );
}
