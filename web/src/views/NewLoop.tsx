import { useEffect, useState } from "preact/hooks";
import { call } from "../api";
import { chosen, go, link, loops, reload } from "../store";
import type { Defaults, LoopSummary } from "../types";
import { Field, FormDialog, type Values } from "../ui/dialogs";
import { useFetched } from "../ui/fetched";

export function NewLoop() {
  const usual = useFetched<Defaults>("/defaults").data;
  const [typed, setTyped] = useState(chosen.peek()?.repository);
  const [settled, setSettled] = useState(typed);
  const [custom, setCustom] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(typed), 200);
    return () => clearTimeout(timer);
  }, [typed]);
  const repository = typed ?? usual?.repository ?? "";
  const asked = useFetched<Defaults>(
    settled ? `/defaults?${new URLSearchParams({ repository: settled })}` : null,
  );
  const found = settled === undefined ? usual : asked.data;

  const gates = Object.entries(found?.gates ?? {});

  async function submit({ text, all, lines }: Values) {
    if (typed !== settled || (repository && !found && !asked.error)) {
      throw new Error("The repository is still being looked at. Try again in a moment.");
    }
    const { id } = await call<LoopSummary>("POST", "/loops", {
      repository,
      name: text("name"),
      agent: text("agent") || null,
      agent_cmd: text("command") || null,
      tasks: text("plan") || null,
      gates: all("gate"),
      commands: lines("commands"),
      limits: { iterations: text("iterations"), cost_usd: text("cost"), time: text("time") },
    });
    await reload();
    go(link(id, "files"));
  }

  return (
    <FormDialog title="New loop" action="Create loop" submit={submit}>
      <Field label="Name" name="name" placeholder="checkout-flow" required />
      <label class="field">
        Repository
        <input
          class="code"
          list="repositories"
          placeholder="~/code/shop"
          required
          spellcheck={false}
          value={repository}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        {asked.error && <small class="bad">{asked.error}</small>}
      </label>
      <datalist id="repositories">
        {[...new Set(loops.peek()?.map((loop) => loop.repository))].map((path) => (
          <option key={path} value={path} />
        ))}
      </datalist>
      {usual && (
        <>
          <div class="columns">
            <label class="field">
              Agent
              <select name="agent" onChange={(event) => setCustom(!event.currentTarget.value)}>
                {Object.entries(usual.agents).map(([name, installed]) => (
                  <option key={name} value={name}>
                    {installed ? name : `${name} (not installed)`}
                  </option>
                ))}
                <option value="">A command of your own</option>
              </select>
            </label>
            <label class="field">
              Plan
              <select name="plan">
                {found?.plans.map((plan) => (
                  <option key={plan}>{plan}</option>
                ))}
                {!found?.plans.length && <option value="">New, with an example task</option>}
              </select>
            </label>
          </div>
          {custom && <Field label="Command" name="command" code required />}
          <fieldset class="field">
            <legend>Gates</legend>
            {gates.map(([name, run]) => (
              <label key={run} class="choice">
                <input type="checkbox" name="gate" value={name} defaultChecked />
                {name} <code class="clip">{run}</code>
              </label>
            ))}
            <textarea
              name="commands"
              class="code"
              rows={2}
              aria-label="More gates"
              placeholder={`${gates.length ? "Other commands" : "None detected. Commands"} that must pass, one a line`}
            />
          </fieldset>
          <div class="columns three">
            <Field label="Iterations" name="iterations" value={usual.limits.iterations} required />
            <Field label="Cost ceiling ($)" name="cost" value={usual.limits.cost_usd} required />
            <Field label="Time" name="time" value={usual.limits.time} required />
          </div>
        </>
      )}
    </FormDialog>
  );
}
