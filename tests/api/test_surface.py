"""Every promised name, against the list in surface.txt. Python's are in test_python_surface.py."""

import dataclasses
import json
import re
import shlex
import threading
from pathlib import Path
from typing import get_type_hints

import click
import pytest
from pydantic import TypeAdapter

from ralph.api.app.iterations import LogChunk
from ralph.api.app.overview import Overview
from ralph.api.doctor import Diagnosis
from ralph.api.notify.destinations import Notification
from ralph.api.preview import Preview
from ralph.api.report.records import Report
from ralph.api.starting.init import NewLoop
from ralph.api.status import Status, TaskGraph
from ralph.app.server import routes
from ralph.cli.group import ralph
from ralph.core.events import EXIT_CODES
from ralph.core.settings import Settings
from ralph.store import journal
from support.loops import DONE, Project, plan
from support.manual import ROOT
from support.planners import answer, task

LISTING = Path(__file__).with_name("surface.txt")


def in_schema(place, schema, whole):
    """The fields of every object in a JSON schema, and the words of every choice."""
    if "$ref" in schema:
        path, schema = schema["$ref"].split("/")[1:], whole
        for step in path:
            schema = schema[step]
    if "enum" in schema or "const" in schema:
        yield f"{place} is", schema.get("enum") or [schema["const"]]
    if fields := schema.get("properties"):
        yield place, fields
        for name, field in fields.items():
            yield from in_schema(f"{place} {name}", field, whole)
    for inner in (
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("anyOf", ()),
    ):
        if isinstance(inner, dict):
            yield from in_schema(place, inner, whole)


def in_type(place, kind):
    schema = TypeAdapter(kind).json_schema()
    return in_schema(place, schema, schema)


def in_output(place, printed, types):
    """The keys as printed. Below them types say more, since one run leaves many a list empty."""
    yield place, printed
    for key, value in printed.items():
        if key in types:
            yield from in_type(f"{place} {key}", types[key])
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield f"{place} {key}", value[0]


def every_command(name="ralph", command=ralph):
    yield name, command
    for below in getattr(command, "commands", {}).values():
        yield from every_command(f"{name} {below.name}", below)


def commands(_):
    for name, command in sorted(every_command()):
        options = [param for param in command.params if isinstance(param, click.Option)]
        yield name, [*getattr(command, "commands", ()), *(o for one in options for o in one.opts)]
        for param in command.params:
            if isinstance(param.type, click.Choice):
                yield f"{name} {param.opts[-1]} is", param.type.choices
    yield "exit", [f"{outcome}={code}" for outcome, code in EXIT_CODES.items()]


def settings(_):
    return in_type("loop.toml", Settings)


def variables(_):
    source = "".join(file.read_text() for file in (ROOT / "src/ralph").rglob("*.py"))
    yield "environment", re.findall(r"\bRALPH_[A-Z_]*[A-Z]\b", source)
    yield (
        "--notify-cmd",
        [f"RALPH_NOTICE_{f.name.upper()}" for f in dataclasses.fields(Notification)],
    )


def events(_):
    for kind, name in sorted(journal._NAMES.items(), key=lambda pair: pair[1]):
        if not kind.__subclasses__():
            yield from in_type(name, kind)


def outputs(folder):
    project = Project(folder, {"tasks.json": plan("One")})
    agent = ("--agent-cmd", "scripted", "--verify", "true")
    project.program("scripted", f"touch one; {DONE}")
    project.program("planner", f"cat <<'END'\n{answer(task('N1', 'Two', check='false'))}\nEND")
    status, bare = get_type_hints(Status), ("--sandbox", "none")
    notify = ("--notify-cmd", f"cat > {folder}/notice")
    asked = {
        "init": (["--tasks", "tasks.json", *agent], get_type_hints(NewLoop)),
        "doctor": (bare, {"findings": Diagnosis}),
        "run --dry-run": (bare, get_type_hints(Preview)),
        "run": ([*bare, *notify], None),
        "logs": ([], None),
        "logs -i": ([1], {}),
        "status": ([], status),
        "list": ([], {"loops": Status}),
        "tasks": ([], get_type_hints(TaskGraph)),
        "tasks --graph": ([], {"graph": get_type_hints(TaskGraph)["graph"]}),
        "report": ([], get_type_hints(Report)),
        "diff": ([], {}),
        "task add": (["Three"], {}),
        "plan": (["More", "--yes", "--agent-cmd", "planner", *bare], {}),
    }
    for name, command in every_command():
        if any("--json" in param.opts for param in command.params):
            assert name.removeprefix("ralph ") in asked
    for name, (words, types) in asked.items():
        lines = project.ralph(*name.split(), *words, "--json", expect=0).stdout.splitlines()
        printed = [json.loads(line) for line in lines]
        if types is None:
            yield (
                f"{name}, each event",
                [key for key in printed[0] if all(key in p for p in printed)],
            )
        else:
            yield from in_output(name, *printed, types)
    notice = json.loads((folder / "notice").read_text())
    yield from in_output("notice", notice, get_type_hints(Notification))


def app(folder):
    whole = routes(Overview(folder), threading.Event()).openapi()
    for path, methods in sorted(whole["paths"].items()):
        for method, route in methods.items():
            place = f"{method.upper()} {path}"
            yield place, [p["name"] for p in route.get("parameters", ()) if p["in"] != "path"]
            for side, part in (
                ("takes", route.get("requestBody")),
                ("gives", route["responses"]["200"]),
            ):
                for content in (part or {}).get("content", {}).values():
                    yield from in_schema(f"{place} {side}", content["schema"], whole)
    yield from in_type("GET /api/loops/{id}/log gives", LogChunk)


def listed(section):
    text = LISTING.read_text().partition(f"\n[{section}]\n")[2].partition("\n\n")[0]
    rows = (line.partition(":") for line in text.splitlines())
    return {place: set(shlex.split(names)) for place, _, names in rows}


def beyond(these, those):
    return "".join(
        f"\n{place}: {shlex.join(sorted(names - those.get(place, set())))}".rstrip()
        for place, names in these.items()
        if place not in those or names - those[place]
    )


@pytest.mark.parametrize("section", [commands, settings, variables, events, outputs, app])
def test_no_name_goes_and_none_comes_unlisted(section, tmp_path):
    found, promised = {}, listed(section.__name__)
    for place, names in section(tmp_path):
        found.setdefault(place, set()).update(names)
    if gone := beyond(promised, found):
        pytest.fail(f"These are promised, and programs rely on them. Put them back:{gone}")
    if new := beyond(found, promised):
        pytest.fail(f"If these are to stay for good, add them to {LISTING.name}:{new}")
