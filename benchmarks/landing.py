"""From the agent's exit to the landing, for a change that adds a test to an old file."""

import json
import subprocess
import time

from scaffolding import Figure, git, plan, scratch_project

GATE = "python -m pytest -q -p no:cacheprovider"
SLOW_TESTS = """import time

import pytest


@pytest.mark.parametrize("number", range(60))
def test_slow(number):
    until = time.process_time() + 0.5
    while time.process_time() < until:
        pass
"""
FILES = {
    "shop.py": "def total(prices):\n    return sum(prices)\n",
    "test_shop.py": "import shop\n\n\ndef test_total():\n    assert shop.total([1, 2]) == 3\n",
    "test_slow.py": SLOW_TESTS,
}
AGENT = r"""printf '\n\ndef half(price):\n    return price / 2\n' >> shop.py
printf '\n\ndef test_half():\n    assert shop.half(8) == 4\n' >> test_shop.py
echo '<promise>DONE</promise>'"""


def figures():
    with scratch_project() as project:
        for name, text in {**FILES, "tasks.json": plan("Halve a price")}.items():
            (project.root / name).write_text(text)
        git(project.root, "add", "-A")
        git(project.root, "commit", "-m", "A shop")
        began = time.monotonic()
        subprocess.check_output(GATE, shell=True, cwd=project.root, env=project.env)
        suite, moments = time.monotonic() - began, {}
        with project.start("run", "--json", "--agent-cmd", AGENT, "--verify", GATE) as process:
            for line in process.stdout:
                moments[json.loads(line)["type"]] = time.monotonic()
        (task,) = project.json("status")["tasks"]
        assert task["proof_level"] == "tested", task
    took = moments["iteration_ended"] - moments["agent_ended"]
    what = "From the agent's exit to the landing, beside one run of the gates"
    yield Figure(what, took / suite, "times", 1.25, detail=f"{took:.1f} s to {suite:.1f} s")
