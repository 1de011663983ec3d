import {
  ChevronRight,
  CircleAlert,
  CircleCheck,
  CircleX,
  Play,
  RotateCcw,
  Wrench,
  X,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { checkSetUp, post, start } from "../actions";
import { call } from "../api";
import { capital, count } from "../format";
import { ended, underWay } from "../longActions";
import { link } from "../store";
import type { Diagnosis, Fix, LoopSummary } from "../types";
import { Button, Said } from "../ui/basics";
import { useFetched } from "../ui/fetched";

const LOOKS = {
  ok: [CircleCheck, "good"],
  warning: [CircleAlert, "warning"],
  problem: [CircleX, "bad"],
} as const;
const GIVES: Partial<Record<Fix["setting"], string>> = {
  copy: "The agent can then read that file.",
  env: "The agent can then read that variable.",
  allow: "The agent can then reach that host.",
};

function Finding({
  loop,
  finding: { topic, level, text, fixes },
}: {
  loop: LoopSummary;
  finding: Diagnosis;
}) {
  const [Icon, colour] = LOOKS[level];
  async function apply(fix: Fix) {
    await post(loop, "checkup/fix", { fix: fix.text });
    await checkSetUp(loop);
  }
  return (
    <li class="finding">
      <Icon size={15} class={colour} role="img" aria-label={level} aria-hidden={false} />
      <span class="label topic">{capital(topic)}</span>
      <div class="stack grow">
        <p class="said">
          <Said text={text} />
        </p>
        {fixes.map((fix) => (
          <div key={fix.text} class="row wrap fix">
            <Button
              label={
                fix.setting === "services"
                  ? `Add the service ${fix.value}`
                  : `Set ${fix.text.replaceAll("`", "")}`
              }
              icon={Wrench}
              disabled={!!underWay(loop, "doctor")}
              onClick={() => apply(fix)}
            />
            <small>{GIVES[fix.setting]}</small>
          </div>
        ))}
        {level !== "ok" && !fixes.length && text.includes("loop.toml") && (
          <div class="row">
            <a class="button" href={link(loop.id, "files", "loop.toml")}>
              Open loop.toml
            </a>
          </div>
        )}
      </div>
    </li>
  );
}

export function Checkup({ loop }: { loop: LoopSummary }) {
  const checking = underWay(loop, "doctor");
  const [closed, setClosed] = useState(0);
  const route = `/loops/${loop.id}/checkup`;
  const revision = `${loop.revision} ${ended} ${checking?.lines.at(-1)} ${closed}`;
  const findings = useFetched<Diagnosis[]>(route, revision).data ?? [];
  if (!checking && !findings.length) return null;
  const [problems = [], warnings = [], sound = []] = ["problem", "warning", "ok"].map((level) =>
    findings.filter((finding) => finding.level === level),
  );
  const listed = (some: Diagnosis[]) =>
    some.map((one) => <Finding key={one.text} loop={loop} finding={one} />);
  const verdict = problems.length
    ? `${count(problems.length, "problem")} to fix before a run`
    : `Ready to run${warnings.length ? `, with ${count(warnings.length, "warning")}` : ""}`;
  return (
    <section class="card checkup" aria-label="Set-up">
      <header class="row wrap">
        <h2 class="grow">{checking ? "Checking the set-up…" : verdict}</h2>
        {!checking && (
          <div class="row">
            <Button label="Check again" icon={RotateCcw} onClick={() => checkSetUp(loop)} />
            {!problems.length && loop.status !== "running" && (
              <Button label="Run it" icon={Play} look="primary" onClick={() => start(loop)} />
            )}
            <Button
              bare
              label="Close the findings"
              icon={X}
              onClick={() => call("DELETE", route).then(() => setClosed(closed + 1))}
            />
          </div>
        )}
      </header>
      <ul>{listed([...problems, ...warnings])}</ul>
      {sound.length > 0 && (
        <details>
          <summary>
            <ChevronRight size={14} class="chevron" /> {count(sound.length, "check")} passed
          </summary>
          <ul>{listed(sound)}</ul>
        </details>
      )}
    </section>
  );
}
