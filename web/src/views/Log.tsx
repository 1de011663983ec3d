import { ArrowDownToLine, ChevronDown, ChevronUp } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { addressOf, follow } from "../api";
import { toggleLog } from "../commands";
import { count } from "../format";
import { logOpen, remembered } from "../store";
import { Button, Keys } from "../ui/basics";
import { Rows } from "../ui/Rows";
import { Splitter } from "../ui/Splitter";

const height = remembered("log height", 220);
const MOST_LINES = 500_000; // a browser can't scroll through many more
const LONGEST = 2_000;
const WHOSE = /^\[#\d+ .{1,24}?\] /; // where iterations overlap
const TONES: [RegExp, string][] = [
  [/^( {2}\|| {4})/, "faint"],
  [/^(Iteration |Loop |A new round| {2}Started)/, "strong"],
  [/^ *!/, "warning"],
  [/^ {0,2}(Rejected|Failed|Gate .*: red)/, "bad"],
  [/^(Complete\.| {0,2}(Landed|Confirmed|\S+ is done:|Gate .*: green))/, "good"],
];

function useLog(id: string) {
  const [lines, setLines] = useState<string[]>([]);
  useEffect(() => {
    let after = "";
    return follow(() => addressOf(`/loops/${id}/log`, { after }), {
      log(piece: { place: string; fresh: boolean; text: string }) {
        after = piece.place;
        const more = piece.text.replace(/\n$/, "").split("\n");
        setLines((old) => (piece.fresh ? more : old.concat(more).slice(-MOST_LINES)));
      },
    });
  }, [id]);
  return lines;
}

function OpenLog({ id }: { id: string }) {
  const all = useLog(id);
  const [filter, setFilter] = useState("");
  const [following, setFollowing] = useState(true);
  const lines = useMemo(() => {
    const wanted = filter.toLowerCase();
    return wanted ? all.filter((line) => line.toLowerCase().includes(wanted)) : all;
  }, [all, filter]);
  function leaveOnEscape(event: KeyboardEvent) {
    if (event.key !== "Escape") return;
    setFilter("");
    (event.currentTarget as HTMLElement).blur();
  }
  function row(n: number) {
    const line = lines[n] ?? "";
    const whose = WHOSE.exec(line)?.[0] ?? "";
    const said = line.slice(whose.length);
    const tone = TONES.find(([pattern]) => pattern.test(whose ? `  ${said}` : said))?.[1];
    return (
      <div key={n} class={`logline ${tone ?? ""}`}>
        {whose && <span class="faint">{whose}</span>}
        {said.length > LONGEST ? `${said.slice(0, LONGEST)}…` : said}
      </div>
    );
  }
  return (
    <aside class="drawer" aria-label="Log" style={{ height: `${height}px` }}>
      <header class="bar">
        <h2>Log</h2>
        <small class="grow clip">{count(lines.length, "line")}</small>
        {!following && (
          <Button
            label="Follow"
            icon={ArrowDownToLine}
            look="quiet"
            onClick={() => setFollowing(true)}
          />
        )}
        <input
          type="search"
          value={filter}
          aria-label="Filter the log"
          placeholder="Filter"
          onInput={(event) => setFilter(event.currentTarget.value)}
          onKeyDown={leaveOnEscape}
        />
        <Button bare label="Hide the log" icon={ChevronDown} onClick={toggleLog} />
      </header>
      {lines.length ? (
        <Rows
          label="Log lines"
          total={lines.length}
          height={20}
          row={row}
          reveal={following ? lines.length - 1 : undefined}
          onScrolled={setFollowing}
        />
      ) : (
        <p class="nothing">
          {filter ? "No line matches." : "The agent's activity and the gates' output show here."}
        </p>
      )}
    </aside>
  );
}

export function Log({ id }: { id: string }) {
  return logOpen.value ? (
    <>
      <Splitter above label="Height of the log" size={height} least={100} most={900} />
      <OpenLog id={id} />
    </>
  ) : (
    <button type="button" class="drawer-handle" aria-label="Show the log" onClick={toggleLog}>
      <strong>Log</strong>
      <Keys keys="L" />
      <span class="grow" />
      <ChevronUp size={14} />
    </button>
  );
}
