import { Search } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Command } from "../commands";
import { attempt } from "../store";
import { Keys } from "../ui/basics";
import { close, Modal } from "../ui/dialogs";

function matching(commands: Command[], query: string) {
  const wanted = query.trim().toLowerCase();
  const rank = ({ title }: Command) =>
    Number(title.toLowerCase() === wanted) + Number(title.toLowerCase().startsWith(wanted));
  return commands
    .filter(({ title, note = "", also = "" }) =>
      wanted.split(/\s+/).every((word) => `${title} ${note} ${also}`.toLowerCase().includes(word)),
    )
    .sort((a, b) => rank(b) - rank(a));
}

function choose(command?: Command) {
  if (!command) return;
  close();
  setTimeout(() => attempt(command.run)); // once the focus is back where it was
}

export function Palette({ commands }: { commands: Command[] }) {
  const [query, setQuery] = useState("");
  const [at, setAt] = useState(0);
  const found = matching(commands, query);
  function key(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    if (!step) return choose(found[at]);
    const next = (at + step + found.length) % (found.length || 1);
    setAt(next);
    document.getElementById(`command-${next}`)?.scrollIntoView({ block: "nearest" });
  }
  return (
    <Modal label="Command palette" look="palette" light>
      <div class="query">
        <Search size={16} class="faint" />
        <input
          role="combobox"
          aria-label="Command"
          aria-expanded="true"
          aria-controls="commands"
          aria-activedescendant={`command-${at}`}
          placeholder="Type a command, a loop or a file…"
          autocomplete="off"
          spellcheck={false}
          onInput={(event) => {
            setQuery(event.currentTarget.value);
            setAt(0);
          }}
          onKeyDown={key}
        />
      </div>
      <div class="list" id="commands" role="listbox" aria-label="Commands">
        {found.map((command, n) => (
          <button
            key={`${command.title} ${command.note}`}
            id={`command-${n}`}
            type="button"
            class="item"
            role="option"
            tabIndex={-1}
            aria-selected={n === at}
            onPointerMove={() => setAt(n)}
            onClick={() => choose(command)}
          >
            <span class="grow clip">{command.title}</span>
            {command.note && <small>{command.note}</small>}
            {command.keys && <Keys keys={command.keys} />}
          </button>
        ))}
        {!found.length && <p class="nothing">Nothing matches.</p>}
      </div>
    </Modal>
  );
}
