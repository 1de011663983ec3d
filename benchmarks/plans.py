"""How long plans of 10,000 tasks take to load, in processor time."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from scaffolding import Figure

from ralph.core.tasks import Task
from ralph.plans import load, mark, new_plan

COUNT = 10_000
LIMIT_SECONDS = 1.0
TEXT = "As a user, I want this part to work so that I can get on with my day."
CRITERIA = ("It is saved", "It is shown", "The tests pass")


def plans() -> dict[str, str]:
    numbers = range(1, COUNT + 1)
    tasks = [
        Task(f"T{n}", f"Part {n}", TEXT, CRITERIA, depends_on=(f"T{n - 1}",) if n > 1 else ())
        for n in numbers
    ]
    story = {"description": TEXT, "acceptanceCriteria": CRITERIA, "passes": False, "notes": ""}
    stories = [{"id": f"US-{n}", "title": f"Part {n}", "priority": n, **story} for n in numbers]
    prd = json.dumps({"userStories": stories}, indent=2)
    boxes = "".join(f"- [ ] {criterion}\n" for criterion in CRITERIA)
    steps = [{"id": 1, "title": "Begin", "status": "done"}]
    rows = [{"id": n, "title": f"Part {n}", "details": TEXT, "status": "pending"} for n in numbers]
    rows = [row | {"dependencies": [1] * (row["id"] != 1), "subtasks": steps} for row in rows]
    issue = {"description": TEXT, "status": "open", "priority": 2, "issue_type": "task"}
    issues = ({"id": f"b-{n}", "title": f"Part {n}", **issue} for n in numbers)
    item = f"    description: {TEXT}\n    completed: false\n    parallel_group: 1\n"
    return {
        "Task Master": json.dumps({"master": {"tasks": rows}}, indent=2),
        "Beads": "".join(f"{json.dumps(one)}\n" for one in issues),
        "ralphy": "tasks:\n" + "".join(f"  - title: Part {n}\n{item}" for n in numbers),
        "BMAD": "development_status:\n" + "".join(f"  1-{n}-part: backlog\n" for n in numbers),
        "Kiro": "".join(
            f"- [ ] {n}. Part {n}\n  - [ ] {n}.1 Begin\n    - {TEXT}\n" for n in numbers
        ),
        "OpenSpec": "## 1. All\n" + "".join(f"- [ ] 1.{n} {TEXT}\n" for n in numbers),
        "headings": "".join(f"### BUG-{n}: Part {n} [PENDING]\n\n{TEXT}\n\n" for n in numbers),
        "bullets": "".join(f"- **Task:** Part {n}: {TEXT}\n" for n in numbers),
        "table": "| ID | Task | Notes | Status |\n|-|-|-|-|\n"
        + "".join(f"| {n} | Part {n} | {TEXT} | Pending |\n" for n in numbers),
        "tasks.json": new_plan(tasks),
        "prd.json": prd,
        "prd.json with comments": f"// A comment\n{prd}",
        "checklist": "".join(f"- [ ] Part {n}: {TEXT}\n" for n in numbers),
        "spec-kit": "".join(f"- [ ] T{n:05} [P] {TEXT}\n" for n in numbers),
        "ralphex": "".join(f"### Task {n}: Part {n}\n\n{TEXT}\n\n{boxes}\n" for n in numbers),
    }


def folders(parent: Path) -> dict[str, Path]:
    """The formats that have a file for each task."""
    tickets, agent = parent / "tickets", parent / ".agent"
    tickets.mkdir()
    (agent / "tasks").mkdir(parents=True)
    (backlog := parent / "backlog" / "tasks").mkdir(parents=True)
    index = []
    for n in range(1, COUNT + 1):
        (tickets / f"{n}.md").write_text(f"---\nstatus: todo\ntitle: Part {n}\n---\n\n{TEXT}\n")
        front = f"id: task-{n}\ntitle: Part {n}\nstatus: To Do\ndependencies: []"
        (backlog / f"task-{n} - Part.md").write_text(f"---\n{front}\n---\n\n{TEXT}\n")
        spec = f".agent/tasks/{n}.json"
        (parent / spec).write_text(json.dumps({"description": TEXT, "dependencies": []}))
        index.append({"id": n, "title": f"Part {n}", "specFilePath": spec, "passes": False})
    (agent / "tasks.json").write_text(json.dumps(index))
    return {"pageai": agent, "tickets": tickets, "Backlog.md": backlog}


def seconds(step: Callable[..., object], *arguments: object) -> float:
    """Processor time, so that a busy machine doesn't fail the run."""
    start = time.process_time()
    step(*arguments)
    return time.process_time() - start


def measure(name: str, path: Path) -> Figure:
    loading = min(seconds(load, path) for _ in range(2))
    plan = load(path)
    marking = seconds(mark, plan, plan.tasks[COUNT - 1], True)
    what = f"Loading {COUNT:,} tasks: {name}"
    return Figure(what, loading, "s", LIMIT_SECONDS, detail=f"{marking:.2f} s to mark a task")


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plan")
        for name, text in plans().items():
            path.write_text(text)
            yield measure(name, path)
        for name, path in folders(Path(folder)).items():
            yield measure(name, path)
