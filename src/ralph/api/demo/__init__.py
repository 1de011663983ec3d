"""A scratch project with a small backlog, on which to watch the real loop."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

from ralph.config import Layer, save_settings
from ralph.repo.checkout import Checkout, stand_in_identity
from ralph.store.loops import Loop
from ralph.system.git import git

_CODE = '''def slug(title):
    """The part of a web address that stands for a title."""
    return "-".join(title.lower().split())
'''
_TESTS = """import unittest

from slug import slug


class Slug(unittest.TestCase):
    def test_words(self):
        self.assertEqual(slug("Hello World"), "hello-world")

    def test_digits(self):
        self.assertEqual(slug("Top 10 tips"), "top-10-tips")

    def test_punctuation(self):
        self.assertEqual(slug("Hello, World!"), "hello-world")
"""
_TASKS = [
    {
        "id": "T1",
        "title": "Leave punctuation out of slugs",
        "description": "In slug.py, make test_punctuation pass. Accents are the next task.",
        "status": "open",
    },
    {
        "id": "T2",
        "title": "Turn accented letters into plain ones",
        "description": "In slug.py. No test covers this yet, so add one.",
        "acceptance_criteria": ['slug("Café crème") is "cafe-creme"'],
        "status": "open",
    },
]
_SETTINGS = {
    "tasks": "tasks.json",
    "gates": [{"name": "tests", "run": "python -m unittest"}],
    "proof": "required",
    "limits": {"iterations": 6, "cost_usd": 2, "time": "15m", "attempt_time": "5m"},
}
_SCRIPTED = {
    "agent": "scripted",
    "agents": {"scripted": {"run": "python .ralph/demo/scripted_agent.py"}},
}
# All that runs is this package's code, provided that the user's settings bring in no real agent.
# These are flags, so that a later run with a real agent has its sandbox.
SCRIPT_ONLY: Layer = {
    "sandbox": "none",
    **dict.fromkeys(("mode", "model", "reviewer", "reviewer_cmd")),
    "review": False,
    "acceptance": False,
    "fallback": (),
    "agent_args": (),
    "order": "plan",
}


@contextmanager
def demo_loop(agent: str | None) -> Iterator[Loop]:
    """Make the scratch project. It is removed afterwards only if its run never started."""
    loop = Loop(Path(tempfile.mkdtemp(prefix="ralph-demo-")).resolve(), "demo")
    try:
        _make(loop, agent)
        yield loop
    finally:
        if not loop.journal_file.exists():
            shutil.rmtree(loop.root)


def _make(loop: Loop, agent: str | None) -> None:
    root = loop.root
    save_settings(loop, _SETTINGS | ({"agent": agent} if agent else _SCRIPTED))
    files = {
        root / ".gitignore": "__pycache__/\n",
        root / "slug.py": _CODE,
        root / "test_slug.py": _TESTS,
        loop.folder / "tasks.json": json.dumps({"version": 1, "tasks": _TASKS}, indent=2) + "\n",
    }
    if not agent:
        script = resources.files(__name__) / "scripted_agent.py"
        files[loop.folder / script.name] = script.read_text(encoding="utf-8")
    for path, text in files.items():
        path.write_text(text, encoding="utf-8")
    git(root, "init", "-q", "-b", "main")
    identity = stand_in_identity(Checkout.find(root).settings())
    for name, value in {**identity, "commit.gpgsign": "false"}.items():
        git(root, "config", name, value)
    git(root, "add", "--force", "--", ".gitignore", "slug.py", "test_slug.py")
    git(root, "commit", "-qm", "Start with a failing test")
