"""Builds a task from named fields, however the plan spells their names."""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from ralph.core.tasks import TASK_SETTINGS, Complexity, Task, TaskStatus, ValueType, all_of
from ralph.plans import vocabulary
from ralph.plans.vocabulary import as_command, clean, clean_line, folded

# Keys are folded, and each tuple is in order of preference.
ID = ("id", "taskid", "storyid", "featureid")
TITLE = ("title", "name", "goal", "task", "summary", "subject", "feature", "description", "content")
FLAG = ("passes", "complete", "completed", "done", "passed", "passing", "isdone", "checked")
STATUS = ("status", "state")
DEPENDS = ("dependson", "dependencies", "prerequisites", "blockedby", "deps")
CRITERIA = ("acceptancecriteria", "acceptance", "criteria", "steps", "tests", "verification")
PARENT = ("parenttaskid", "parentid", "parent")
PERSON = ("forperson", "human", "manual", "humanonly", "requireshuman", "needshuman")
OWNER = ("assignee", "owner", "agent", "executor")
COMPLEXITY = ("complexity", "estimatedcomplexity")
COMMANDS = ("validation", "commands", "checks", "verify", "verifycommand", "testcommand")
# Settings that other tools spell or mean differently. `values_from` reads each in its own way.
_SPECIAL = ("kind", "check", "gates", "for_person", "complexity", "agent", "model")
_PLAIN_SETTINGS = {folded(name): name for name in TASK_SETTINGS if name not in _SPECIAL}
SETTINGS = ("priority", "model", *_PLAIN_SETTINGS, "skipped", "blocked", "optional")
_BOOKKEEPING = (
    "specfilepath",
    "routing",
    "execution",
    "parallel",
    "inprogress",
    "branch",
    "pr",
    "parallelgroup",
    "order",
)
KNOWN = frozenset(
    (*ID, *FLAG, *STATUS, *DEPENDS, *PERSON, *OWNER, *COMPLEXITY, *SETTINGS, *_BOOKKEEPING)
)

_CHECKS = ("check", *COMMANDS, "verification")
_PEOPLE = ("human", "person", "manual")
_SENTENCE = re.compile(r"\s*(?!Rscript)[A-Z][a-z]+ [A-Za-z]")

Fields = Mapping[str, Any]


def fold_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {folded(key): value for key, value in record.items()}


def first(fields: Fields, keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if key in fields:
            return key
    return None


def value_of(fields: Fields, keys: tuple[str, ...]) -> Any:
    key = first(fields, keys)
    return fields[key] if key else None


def spelled(record: Mapping[str, Any], key: str | None) -> str | None:
    """Return the record's own spelling of a key that was folded to lower case."""
    return next((written for written in reversed(list(record)) if folded(written) == key), None)


def text_of(value: Any) -> str:
    """Any JSON value as text for the agent to read."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, list):
        return "; ".join(filter(None, map(text_of, value)))
    if isinstance(value, dict):
        parts = ((clean(key), text_of(part)) for key, part in value.items())
        return "; ".join(f"{key}: {text}" for key, text in parts if text)
    return "" if value is None or isinstance(value, bool) else str(value)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def is_set(value: Any) -> bool:
    return vocabulary.status_of(value) == "done" if isinstance(value, str) else value == 1


def flag_key(fields: Fields) -> str | None:
    """Find the key of the done flag. `"completed": "2026-01-29"` is a date, not a flag."""
    for key in FLAG:
        if key in fields:
            value = fields[key]
            if isinstance(value, int) or (isinstance(value, str) and vocabulary.status_of(value)):
                return key
            if not first(fields, STATUS) and (value is None or key == "passes"):
                return key
    return None


def status_in(fields: Fields) -> TaskStatus:
    flag, word = flag_key(fields), value_of(fields, STATUS)
    status = vocabulary.status_of(word) if isinstance(word, str) else None
    if is_set(fields[flag] if flag else word):
        return "done"
    if status == "skipped" or is_set(fields.get("skipped")) or is_set(fields.get("optional")):
        return "skipped"
    return "blocked" if status == "blocked" or is_set(fields.get("blocked")) else "open"


def number_of(value: Any) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        return None
    number = float(Decimal(value))
    return number if math.isfinite(number) else None


def amount_in(value: Any) -> float | None:
    """Read a number above 0, which front matter gives as text."""
    number = vocabulary.amount_of(value) if isinstance(value, str) else number_of(value)
    return number if number and number > 0 else None


def count_in(value: Any) -> int | None:
    amount = amount_in(value)
    return int(amount) if amount and amount.is_integer() else None


def priority_in(fields: Fields) -> float | None:
    value = fields.get("priority")
    return vocabulary.priority_of(value) if isinstance(value, str) else number_of(value)


def commands_in(value: Any) -> list[str]:
    """The shell commands in a text, a list, or an object that names them."""
    if isinstance(value, dict):
        inner = fold_keys(value)
        key = first(inner, ("commands", "command", "run", "cmd"))
        return commands_in(inner[key] if key else list(value.values()))
    if isinstance(value, list):
        return [command for item in value for command in commands_in(item)]
    command = as_command(clean(value)) if isinstance(value, str) else None
    return [command] if command else []


_READERS: dict[ValueType, Callable[[Any], object]] = {
    "text": lambda value: text_of(value) or None,
    "command": lambda value: text_of(value) or None,
    "commands": lambda value: tuple(commands_in(value)),
    "globs": lambda value: tuple(filter(None, map(text_of, listed(value)))),
    "flag": is_set,
    "count": count_in,
    "dollars": amount_in,
}


class _Present(NamedTuple):
    id: list[str]
    title: list[str]
    criteria: list[str]
    person: list[str]
    owner: list[str]
    check: list[str]
    depends: list[str]
    complexity: list[str]
    settings: list[str]


@lru_cache(maxsize=256)
def _present(keys: tuple[str, ...]) -> _Present:
    """Find which spellings these keys use. Cached, as a plan's tasks mostly have the same keys."""
    kinds = (ID, TITLE, CRITERIA, PERSON, OWNER, _CHECKS, DEPENDS, (*COMPLEXITY, "routing"))
    return _Present(*([key for key in kind if key in keys] for kind in (*kinds, _PLAIN_SETTINGS)))


def task_from(record: Mapping[str, Any], ours: bool = False) -> Task:
    """Build the task, ignoring agent and model, which in other tools' files are estimates."""
    return Task(**values_from(record, ours))


def values_from(record: Mapping[str, Any], ours: bool = False) -> dict[str, Any]:
    """Return the values by `Task` field name, for a format that has more to add."""
    fields = fold_keys(record)
    has = _present(tuple(fields))
    id = clean_line(text_of(fields[has.id[0]])) if has.id else ""
    title_key, title = None, id
    for key in has.title:
        if text := text_of(fields[key]):
            title_key, title = key, clean_line(text)
            break
    criteria_key = next(filter(fields.get, has.criteria), None)
    criteria = map(_criterion, listed(fields[criteria_key])) if criteria_key else ()
    for_person = is_set(fields[has.person[0]]) if has.person else vocabulary.names_a_person(title)
    if has.owner and not has.person:
        for_person |= any(folded(text_of(fields[key])) in _PEOPLE for key in has.owner)
    check = _check(fields, ours) if has.check else None
    plain = ((_PLAIN_SETTINGS[key], fields[key]) for key in has.settings)
    # Other tools have kinds such as "bug", and gates that are prose: the agent reads those.
    kind = vocabulary.kind_of(text_of(fields["kind"])) if "kind" in fields else None
    gates = _gates(fields["gates"], ours) if "gates" in fields else ()
    all_gates = gates and len(gates) >= len(listed(fields["gates"]))
    used = (title_key, criteria_key, check and "check", kind and "kind", all_gates and "gates")
    return {
        "id": id,
        "title": title,
        "description": _description(record, used),
        "criteria": tuple(filter(None, criteria)),
        "status": status_in(fields),
        "priority": priority_in(fields) if "priority" in fields else None,
        "depends_on": _dependencies(fields, has.depends) if has.depends else (),
        "check": check,
        "for_person": for_person,
        "complexity": _complexity(fields) if has.complexity else None,
        "agent": (text_of(fields.get("agent")) or None) if ours and not for_person else None,
        "model": (text_of(fields.get("model")) or None) if ours else None,
        "kind": kind or "work",
        "gates": tuple(dict.fromkeys(gates)),
        **{name: _READERS[TASK_SETTINGS[name].type](value) for name, value in plain},
    }


def _gates(value: Any, ours: bool) -> list[str]:
    return list(filter(None, map(text_of, listed(value)))) if ours else commands_in(value)


def _criterion(value: Any) -> str:
    if isinstance(value, dict) and "description" in value:
        return ": ".join(filter(None, (text_of(value.get(k)) for k in ("description", "details"))))
    return text_of(value)


def _step(value: Any) -> str:
    """An item of a list. A sub-task shows its mark, its title and its details."""
    known = fold_keys(value) if isinstance(value, dict) else {}
    if not (first(known, TITLE) and (flag_key(known) or first(known, STATUS))):
        title = text_of(value_of(known, ("title", "name"))) if "description" in known else ""
        return ": ".join(filter(None, (title, _criterion(value))))
    step = task_from(value)
    mark = {"done": "[x]", "open": "[ ]"}.get(step.status, f"[{step.status}]")
    lines = "\n".join(filter(None, (step.description, *step.criteria))).splitlines()
    return "\n  ".join([f"{mark} {step.title}", *filter(None, lines)])


def _description(record: Mapping[str, Any], used: tuple[object, ...]) -> str:
    """The description, then every field that we have no place for but the agent may need."""
    parts: list[str] = []
    for written, value in record.items():
        key = folded(written)
        if not value or key in KNOWN or key in used:
            continue
        if key == "description":
            parts.insert(0, text_of(value))
        elif isinstance(value, list):
            if items := "".join(f"\n- {item}" for item in map(_step, value) if item):
                parts.append(f"{clean(written)}:{items}")
        elif text := text_of(value):
            parts.append(f"{clean(written)}: {text}")
    return "\n\n".join(parts)


def _check(fields: Fields, ours: bool) -> str | None:
    check = fields.get("check")
    if isinstance(check, str) and check.strip() and (ours or not _SENTENCE.match(check)):
        return clean(check)
    found = [fields[key] for key in _CHECKS if key in fields]
    return all_of(list(dict.fromkeys(commands_in(found)))) if found else None


def _dependencies(fields: Fields, keys: list[str]) -> tuple[str, ...]:
    ids: list[str] = []
    for key in keys:
        value = fields[key]
        if not value and value != 0:
            continue
        for item in value.split(",") if isinstance(value, str) else listed(value):
            id = clean_line(text_of(item.get("id", item) if isinstance(item, dict) else item))
            if folded(id) not in ("", "none", "na"):
                ids.append(id)
    return tuple(ids)


def _complexity(fields: Fields) -> Complexity | None:
    routing = fields.get("routing")
    holder = fields if first(fields, COMPLEXITY) or not isinstance(routing, dict) else routing
    key = first(holder, COMPLEXITY)
    return vocabulary.complexity_of(text_of(holder[key])) if key else None
