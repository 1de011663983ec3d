"""Every example in the manual's page on the Python API, run as it stands."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import offline
from support.loops import plan
from support.parts import git, repository, write

ROOT = Path(__file__).parents[3]
EXAMPLES = re.findall(r"(?ms)^```python\n(.*?)^```$", (ROOT / "docs/python.md").read_text())
MENDED = "import re\ndef slugify(text): return '-'.join(re.findall('[a-z]+', text.lower()))\n"
FILES = {
    ".gitignore": "__pycache__\n",
    "slug.py": "def slugify(text): return '-'.join(text.lower().split())\n",
    "test_slug.py": "import unittest, slug\nclass Slug(unittest.TestCase):\n"
    "    def test_it(self): self.assertEqual(slug.slugify('Hi, you!'), 'hi-you')\n",
    "tasks.json": plan("Make slugify drop punctuation"),
}


@pytest.mark.parametrize("example", EXAMPLES, ids=range(1, len(EXAMPLES) + 1))
def test_an_example_mends_the_project(example, tmp_path):
    root = repository(tmp_path / "repo", FILES)
    write(tmp_path, {"example.py": example})
    turns = [{"shell": f"cat > slug.py <<'END'\n{MENDED}END"}, {"text": "<promise>DONE</promise>"}]
    if "agent=" in example:
        turns = [{"tool": {"name": "rewrite", "input": {"text": MENDED}}}]
    argv = [sys.executable, "-W", "error", tmp_path / "example.py"]
    done = offline.run(argv, {"claude": turns}, home=tmp_path / "home", cwd=root).process
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[-1].startswith("complete"), done.stdout
    assert git(root, "show", "ralph/default:slug.py") == MENDED.strip()


def test_the_examples_have_sound_types_and_mistakes_dont(tmp_path):
    mistakes = [
        "ralph.run(max_cost='much')",
        "ralph.run(gates=[lambda workspace: 'fine'])",
        "ralph.run(agent=lambda attempt: attempt.workspace)",
        "ralph.run().outcom",
        "ralph.runn",
    ]
    files = {f"example_{number}.py": example for number, example in enumerate(EXAMPLES)}
    write(tmp_path, files | {"wrong.py": "\n".join(["import ralph", *mistakes])})
    # From the root, where `mypy` has left a cache of the package.
    argv = [sys.executable, "-m", "mypy", "--strict", *sorted(tmp_path.glob("*.py"))]
    said = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True).stdout
    faults = set(re.findall(r"(\w+\.py):(\d+): error", said))
    assert faults == {("wrong.py", str(line)) for line in range(2, len(mistakes) + 2)}, said
    assert len(EXAMPLES) == 4
