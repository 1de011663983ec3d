"""What 50,000 files in node_modules add to the start of a run and to each iteration."""

import itertools
import statistics
import time

from iteration import AGENT, GATE
from scaffolding import Figure, git, iterations, plan, scratch_project


def timed_run(packages):
    """Seconds until the first landing, and for each later iteration."""
    with scratch_project(20) as project:
        (project.root / "package.json").write_text("{}")
        (project.root / ".gitignore").write_text("node_modules\n")
        (project.root / "tasks.json").write_text(plan(*(f"Task {n}" for n in range(10))))
        git(project.root, "add", "-A")
        git(project.root, "commit", "-m", "A package")
        for number in range(packages * 10):
            folder = project.root / f"node_modules/package{number // 10}/lib{number % 10}"
            folder.mkdir(parents=True)
            for name in range(10):
                (folder / f"{name}.js").write_text(f"module.exports = {number}\n" * 40)
        began = time.monotonic()
        moments = [
            m.seconds for m in iterations(project, "--agent-cmd", AGENT, "--verify", GATE, "-n", 20)
        ]
    later = [end - start for start, end in itertools.pairwise(moments)]
    return moments[0] - began, statistics.median(later)


def figures():
    (start, each), (plain_start, plain_each) = timed_run(500), timed_run(1)
    what = "50,000 files in node_modules add to"
    yield Figure(f"{what} an iteration", each - plain_each, "s", 0.2, detail=f"{each:.2f} s in all")
    yield Figure(f"{what} the start", start - plain_start, "s", 2, detail=f"{start:.1f} s in all")
