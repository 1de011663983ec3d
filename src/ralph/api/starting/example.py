"""The task that a new loop starts with, until it has a plan of its own."""

import itertools
import json
import re
from pathlib import Path

from ralph import plans
from ralph.core.tasks import Plan, Task
from ralph.plans.documents import read_user_text
from ralph.system.files import write_atomically

_TICKET = "000-hello.md"
_SCRIPT = re.compile(r"hello-loop(?:-\d+)?\.sh")


def _task(script: str) -> Task:
    return Task(
        "0",  # so that the first real task is 1
        'Say "Hi, I\'m a loop"',
        f"An example, to see the loop work. Write `{script}` at the top of the repository.",
        (f"`sh {script}` prints the line: Hi, I'm a loop",),
        check=f'sh {script} | grep -Fx "Hi, I\'m a loop"',
        complexity="trivial",
    )


def _ticket(task: Task) -> str:
    return (
        f"---\nstatus: todo\ndepends_on: []\n---\n\n# 000: {task.title}\n\n{task.description}\n\n"
        f"## Acceptance\n\n- {task.criteria[0]}\n\n## Settings\n\n- Check command: `{task.check}`\n"
    )


def _record(task: Task) -> dict[str, object]:
    record = json.loads(plans.new_plan([task]))["tasks"][0]
    return {**record, "depends_on": []}  # so that the plan can state dependencies later


def _json(data: object) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


def example_files(root: Path, plan: Path, gated: bool) -> dict[Path, str]:
    """The files of the example plan. With no gate, the example's check serves as one."""
    names = (f"hello-loop{f'-{n}' if n > 1 else ''}.sh" for n in itertools.count(1))
    task = _task(next(name for name in names if not (root / name).exists()))
    if plan.suffix != ".json":
        return {plan / _TICKET: _ticket(task)}
    checks = {} if gated else {"checks": [task.check]}
    return {plan: _json({"version": 1, **checks, "tasks": [_record(task)]})}


def is_example_check(command: str) -> bool:
    script = _SCRIPT.search(command)
    return bool(script and command == _task(script[0]).check)


def untouched_example(plan: Plan) -> Task | None:
    """The example, if it is as it was written and nothing builds on it."""
    if not plan.tasks:
        return None
    first = plan.tasks[0]
    script = _SCRIPT.search(first.check or "")
    if not script or any(first.id in task.depends_on for task in plan.tasks):
        return None
    task = _task(script[0])
    if plan.format == "tickets":
        return first if read_user_text(plan.path / _TICKET) == _ticket(task) else None
    return first if plan.format == "ralph" and first == task and _plain_json(plan) else None


def _plain_json(plan: Plan) -> bool:
    """Whether the plan is JSON without comments, which rewriting it would lose."""
    try:
        return isinstance(json.loads(read_user_text(plan.path))["tasks"], list)
    except (ValueError, KeyError):
        return False


def drop_example(plan: Plan, example: Task) -> None:
    if plan.format == "tickets":
        (plan.path / _TICKET).unlink()
        return
    data = json.loads(read_user_text(plan.path))
    del data["tasks"][0]
    if data.get("checks") == [example.check]:
        del data["checks"]
    write_atomically(plan.path, _json(data).encode())
