// What is known about a piece of work, beside its diff.

import { Check, Minus, X } from "lucide-preact";
import { capital, number } from "../format";
import type { BackedCriterion, GateSummary, Proof, TaskChanges } from "../types";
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

export const shownBy = ({ turned_green, tests, remarks, why_untested }: Proof) =>
  [
    ...turned_green.map(capital),
    ...tests.map(({ test, how }) => `\`${test}\` ${how}`),
    ...remarks.map((remark) => `The reviewer remarks: ${remark}`),
    why_untested && `Not shown by a test: ${why_untested}`,
  ].filter(Boolean);

/** Only a criterion that a reviewer checked is ticked. */
export function CriteriaList({ criteria }: { criteria: BackedCriterion[] }) {
  return (
    <ul aria-label="Acceptance criteria">
      {criteria.map(({ text, met, backing }) => {
        const [Icon, tone] = met === null ? [Minus, "faint"] : met ? [Check, "good"] : [X, "bad"];
        return (
          <li key={text} class="criterion">
            <Icon size={14} class={tone} />
            <div class="said">
              <Said text={text} />
              {backing && (
                <small>
                  <Said text={backing} />
                </small>
              )}
            </div>
          </li>
        );
      })}
    </ul>
  );
}

/** What the task asked for, and what shows that it was done. */
export function Criteria(work: Pick<TaskChanges, "description" | "criteria" | "proof">) {
  const { description, criteria, proof } = work;
  const shown = proof ? shownBy(proof) : [];
  return (
    <>
      {description && (
        <p class="said faint brief">
          <Said text={description} />
        </p>
      )}
      {criteria.length > 0 && <CriteriaList criteria={criteria} />}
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
