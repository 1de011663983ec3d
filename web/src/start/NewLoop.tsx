import { ChevronRight, FileUp } from "lucide-preact";
import { useState } from "preact/hooks";
import { checkSetUp } from "../actions";
import { call } from "../api";
import { lastPart } from "../format";
import { begin } from "../longActions";
import { attempt, chosen, dialog, go, link, loops, reload } from "../store";
import { Replaces } from "../tasks/taskActions";
import type { Defaults, LoopSummary } from "../types";
import { Button } from "../ui/basics";
import { Field, FormDialog, type Values } from "../ui/dialogs";
import { useFetched } from "../ui/fetched";
import { FolderPicker, useListing } from "./FolderPicker";

const SOURCES = {
  idea: [
    "An idea",
    "A planner reads the code and proposes tasks, which you can edit first.",
    "Add CSV export to the reports page",
  ],
  prd: [
    "A PRD",
    "A planner cuts it into tasks, which you can edit first.",
    "Paste the requirements",
  ],
  plan: ["A plan", "Tasks that are written down already.", ""],
  goal: [
    "A goal",
    "No tasks: the agent works on it until it is met and the gates pass.",
    "Make the test suite run in under a minute",
  ],
} as const;
type Source = keyof typeof SOURCES;

/** A PRD as people save it: UTF-8, UTF-16 with its mark, or Windows-1252. */
async function textOf(file: File) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const marked = { 255: "utf-16le", 254: "utf-16be" }[bytes[0] ?? 0];
  try {
    return new TextDecoder(marked, { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

function useWhat(sources: Source[], plans: string[] = []) {
  const [source, setSource] = useState<Source>("idea");
  const [text, setText] = useState("");
  const [, hint, placeholder] = SOURCES[source];
  function chooseFile() {
    const input = Object.assign(document.createElement("input"), {
      type: "file",
      accept: ".md,.markdown,.txt,.rst",
    });
    input.onchange = () =>
      attempt(async () => input.files?.[0] && setText(await textOf(input.files[0])));
    input.click();
  }
  const field = (
    <div class="field">
      <label for="field-what">What should be built?</label>
      {source === "plan" ? (
        <select id="field-what" name="plan">
          {plans.map((plan) => (
            <option key={plan}>{plan}</option>
          ))}
          <option value="">A new plan, with an example task</option>
        </select>
      ) : (
        <textarea
          id="field-what"
          rows={source === "prd" ? 7 : 3}
          required
          placeholder={placeholder}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      )}
      <div class="row wrap">
        <div class="segments" role="radiogroup" aria-label="Start from">
          {sources.map((one) => (
            <label key={one}>
              <input
                type="radio"
                name="source"
                checked={one === source}
                onChange={() => setSource(one)}
              />
              {SOURCES[one][0]}
              {one === "plan" && plans.length > 0 && <span class="pill">{plans.length}</span>}
            </label>
          ))}
        </div>
        {source === "prd" && <Button label="Choose a file" icon={FileUp} onClick={chooseFile} />}
      </div>
      <small>{hint}</small>
    </div>
  );
  return { source, text, field };
}

function PlanDialog({ loop }: { loop: LoopSummary }) {
  const { source, text, field } = useWhat(["idea", "prd"]);
  async function submit() {
    await begin(loop, "plan", { idea: text, is_prd: source === "prd" });
    go(link(loop.id, "tasks"));
  }
  return (
    <FormDialog title={`Plan for ${loop.loop}`} action="Plan it" submit={submit}>
      {field}
      <Replaces loop={loop} />
    </FormDialog>
  );
}

export function planFromIdea(loop: LoopSummary) {
  dialog.value = <PlanDialog loop={loop} />;
}

/** A name from the first words, which no loop of the repository has. */
function nameFor(words: string, repository: string) {
  const found = words.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const telling = found.filter(
    (word) =>
      !/^(an?|the|and|as|at|by|for|from|in|of|on|to|with|that|add|make|build|md|json)$/.test(word),
  );
  const stem = telling.slice(0, 3).join("-").slice(0, 40) || "default";
  const taken = (name: string) =>
    loops.peek()?.some((loop) => loop.repository === repository && loop.loop === name);
  let name = stem;
  for (let n = 2; taken(name); n++) name = `${stem}-${n}`;
  return name;
}

function Limits({ usual, gates }: { usual: Defaults; gates: [string, string][] }) {
  return (
    <details class="card">
      <summary>
        <ChevronRight size={14} class="faint chevron" /> Gates and limits
        <span class="grow clip faint">
          {gates.map(([name]) => name).join(", ") || "none detected"}
        </span>
      </summary>
      <div class="fields">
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
            placeholder={`${gates.length ? "Other commands" : "Commands"} that must pass, one a line`}
          />
        </fieldset>
        <div class="columns three">
          <Field label="Iterations" name="iterations" value={usual.limits.iterations} />
          <Field label="Cost ceiling ($)" name="cost" value={usual.limits.cost_usd} />
          <Field label="Time" name="time" value={usual.limits.time} />
        </div>
      </div>
    </details>
  );
}

export function NewLoop() {
  const usual = useFetched<Defaults>("/defaults").data;
  const [typed, setTyped] = useState(chosen.peek()?.repository);
  const [custom, setCustom] = useState(false);
  const path = typed ?? usual?.repository ?? "";
  const listing = useListing(path);
  const folder = listing.data;
  const repository = folder?.repository;
  const asked = useFetched<Defaults>(
    repository ? `/defaults?${new URLSearchParams({ repository })}` : null,
  );
  const what = useWhat(["idea", "prd", "plan", "goal"], asked.data?.plans);
  const planned = what.source === "idea" || what.source === "prd";
  const words = what.source === "plan" ? lastPart(path) : what.text;
  const name = nameFor(words, repository ?? "");

  async function submit({ text, all, lines }: Values) {
    if (!folder || (repository && !asked.data)) {
      throw new Error(
        listing.error ??
          asked.error ??
          "The folder is still being looked at. Try again in a moment.",
      );
    }
    const limits = { iterations: text("iterations"), cost_usd: text("cost"), time: text("time") };
    const loop = await call<LoopSummary>("POST", "/loops", {
      repository: folder.path,
      make_repository: !repository,
      name: text("name") || name,
      agent: text("agent") || null,
      agent_cmd: text("command") || null,
      ...(what.source === "plan"
        ? { tasks: text("plan") || null, own_plan: !text("plan") }
        : { [what.source]: what.text }),
      gates: all("gate"),
      commands: lines("commands"),
      limits: Object.fromEntries(Object.entries(limits).filter(([, value]) => value)),
    });
    await reload();
    go(link(loop.id, "tasks"));
    await attempt(() => (planned ? begin(loop, "plan") : checkSetUp(loop)));
  }

  return (
    <FormDialog
      title="New loop"
      action={planned ? "Plan it" : "Create loop"}
      look="new-loop"
      submit={submit}
    >
      {what.field}
      <FolderPicker path={path} choose={setTyped} listing={listing} />
      {folder?.has_files && !repository && (
        <label class="choice" key={folder.path}>
          <input type="checkbox" required />
          Make it one. The loop will see its files once you have committed them.
        </label>
      )}
      {usual && (
        <>
          <div class="columns">
            <Field label="Name" name="name" placeholder={name} />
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
          </div>
          {custom && <Field label="Command" name="command" code required />}
          <Limits usual={usual} gates={Object.entries(asked.data?.gates ?? {})} />
        </>
      )}
    </FormDialog>
  );
}
