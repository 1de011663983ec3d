import { computed, signal } from "@preact/signals";
import { CircleAlert, Inbox, Plus } from "lucide-preact";
import { useLayoutEffect } from "preact/hooks";
import { dollars } from "../format";
import { inbox, link, loops, placeOf, route, sidebarOpen } from "../store";
import type { LoopSummary } from "../types";
import { Button } from "../ui/basics";
import { arrows } from "../ui/Rows";
import { Standing } from "../ui/Standing";

export const only = signal<LoopSummary["status"] | null>(null);
export const listed = computed(() =>
  (loops.value ?? []).filter((loop) => !only.value || loop.status === only.value),
);

export function showOnly(status: LoopSummary["status"] | null) {
  only.value = status;
  sidebarOpen.value = true;
}

function Item({ loop }: { loop: LoopSummary }) {
  const { id, tab } = route.value;
  return (
    <a class="item loop" href={link(loop.id, tab)} aria-current={loop.id === id}>
      <span class="row">
        <strong class="grow clip">{loop.loop}</strong>
        <Standing loop={loop} />
      </span>
      <small class="row">
        {loop.problem ? (
          <span class="row bad">
            <CircleAlert size={12} /> Can't be read
          </span>
        ) : (
          <span class="grow clip">
            {loop.total ? `${loop.done} of ${loop.total} done` : "No tasks yet"}
          </span>
        )}
        {!!loop.total_cost_usd && <span title="Spent in all">{dollars(loop.total_cost_usd)}</span>}
      </small>
    </a>
  );
}

export function Sidebar({ width, onNew }: { width: number; onNew: () => void }) {
  const { id, page } = route.value;
  const waiting = inbox.value.reduce((sum, loop) => sum + (loop.needs.length || 1), 0);
  useLayoutEffect(() => {
    if (id)
      document.querySelector(".loop[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [id]);
  return (
    <nav class="sidebar" aria-label="Loops" style={{ width: `${width}px` }} onKeyDown={arrows}>
      <div class="row head">
        <a class="item grow" href="#/inbox" aria-current={page === "inbox"}>
          <Inbox size={15} class="faint" />
          <strong class="grow">Inbox</strong>
          {waiting > 0 && <span class="pill">{waiting}</span>}
        </a>
        <Button bare label="New loop" icon={Plus} onClick={onNew} />
      </div>
      <div class="list">
        {listed.value.map((loop, n) => (
          <div key={loop.id}>
            {listed.value[n - 1]?.repository !== loop.repository && (
              <h2 class="label group clip" title={loop.repository}>
                {placeOf(loop)}
              </h2>
            )}
            <Item loop={loop} />
          </div>
        ))}
        {!listed.value.length && (
          <p class="nothing">{only.value ? "None just now" : "No loops yet"}</p>
        )}
      </div>
    </nav>
  );
}
