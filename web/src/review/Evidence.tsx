// What is known about a piece of work, beside its diff.

import { Check, Circle, X } from "lucide-preact";
import { capital, number } from "../format";
import type { GateSummary, Proof, TaskWork } from "../types";
import { Said } from "../ui/basics";

function gateState({ green, passed, failed, metric }: GateSummary) {
  const facts = [
    passed !== null && `${number(passed)} passed`,
    failed && `${number(failed)} failed`,
    metric !== null && `at ${metric}`,
    !green && !failed && "red",
  ];
  return facts.filter(Boolean).join(", ") || "green";
}

export function GateFacts({ gates }: { gates: GateSummary[] }) {
  return (
    <>
      {gates.map((gate) => (
        <div key={gate.name}>
          <dt class="clip">Gate: {gate.name}</dt>
          <dd class={gate.green ? "good" : "bad"}>{gateState(gate)}</dd>
        </div>
      ))}
    </>
  );
}

export function Account({ text }: { text: string }) {
  return text ? (
    <blockquote class="account">
      <small>The agent's own account, unchecked</small>
      <p class="said">{text}</p>
    </blockquote>
  ) : null;
}

const shownBy = ({ turned_green, tests, remarks, why_untested }: Proof) =>
  [
    ...turned_green.map(capital),
    ...tests.map(({ test, how }) => `\`${test}\` ${how}`),
    ...remarks.map((remark) => `The reviewer remarks: ${remark}`),
    why_untested && `Not shown by a test: ${why_untested}`,
  ].filter(Boolean);

/** What the task asked for, and what shows that it was done. Only a checked criterion is ticked. */
export function Criteria(work: Pick<TaskWork, "description" | "criteria" | "proof">) {
  const { description, criteria, proof } = work;
  const answers = new Map(proof?.criteria.map((one) => [one.criterion, one]));
  const all = [...new Set([...criteria, ...answers.keys()])];
  const shown = proof ? shownBy(proof) : [];
  return (
    <>
      {description && (
        <p class="said faint brief">
          <Said text={description} />
        </p>
      )}
      {all.length > 0 && (
        <ul class="asked" aria-label="Acceptance criteria">
          {all.map((criterion) => {
            const answer = answers.get(criterion);
            const [Icon, tone] = answer
              ? answer.met
                ? [Check, "good"]
                : [X, "bad"]
              : [Circle, "faint"];
            return (
              <li key={criterion}>
                <Icon size={13} class={tone} />
                <span class="said">
                  <Said text={criterion} /> {answer && <small>The reviewer: {answer.how}</small>}
                </span>
              </li>
            );
          })}
        </ul>
      )}
      {shown.length > 0 && (
        <ul class="brief faint" aria-label="Proof">
          {shown.map((line) => (
            <li key={line} class="said">
              <Said text={line} />
            </li>
          ))}
        </ul>
      )}
    </>
  );
}
