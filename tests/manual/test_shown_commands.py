"""Every shell block of the manual is run, in a scratch project with stand-ins for the agents."""

import json
import re
import shlex

import click
import pytest

from ralph.cli.group import ralph
from support import offline
from support.loops import Project
from support.manual import PAGES, shell_blocks
from support.parts import need, write
from support.planners import answer, task

# Blocks that this file can't run, by a piece of their text.
ELSEWHERE = {
    "./ralph.sh demo": "tests/e2e/test_install.py; the other line starts these tests",
    "npm run build": ".ci/run",
    "RALPH_USAGE_FILE": "an agent's line, as in tests/e2e/test_jobs.py",
    "Bearer $TOKEN": "tests/app calls that route",
    "claude plugin": "tests/e2e/test_claude_code.py",
    "--from-pr": "needs the live service; tests/api/revising/test_two_days.py has a stand-in",
    "github:": "needs the live service; tests/trackers/test_runs.py has stand-ins",
    "ssh -fN": "needs a second machine",
    "xcode-select": "needs a Mac",
}
LINES_LEFT_OUT = r"--desktop|completion zsh|benchmarks/"
# Commands that don't end by themselves: what they print once they are up, and whether they stay.
LASTING = {
    "temporal server": ("Server:", True),
    "ralph worker": ("slots", True),
    r"ralph app\b": ("http://", False),
    "--every": ("next round", False),
}
PRELUDE = """
up() { sh -c "exec $2" > ~/up.log 2>&1 & last=$!
    until grep -qi "$1" ~/up.log; do kill -0 $last || { cat ~/up.log; exit 1; }; sleep 0.1; done
    rm ~/up.log; }
down() { kill $last; wait $last || true; }
"""


def saying(text):
    event = {"type": "result", "subtype": "success", "result": text, "total_cost_usd": 0.01}
    return f"printf '%s\\n' {shlex.quote(json.dumps(event))}"


WORK = "echo $$ $(date +%N) > work-$RALPH_TASK_ID.txt"
DONE = "<promise>DONE</promise>"
LESSONS = '<lessons>\n{"add": ["Leave no slip."]}\n</lessons>'
CLAUDE = f"""#!/bin/sh
[ "$1" = --version ] && exec echo 2.1.0
case $(cat) in
*"You plan work"*) {saying(answer(task("N1", "Export", check="test -e work-*")))};;
*"still lacks"*) {saying(answer())};;
*"<lessons>"*) {saying(LESSONS)};;
*"Slip once"*) rm slip || touch slip; {WORK}; {saying(DONE)};;
*) {WORK}; {saying(DONE)};;
esac
"""
CODEX_SAYS = {"type": "item.completed", "item": {"type": "agent_message", "text": DONE}}
CODEX = f"""#!/bin/sh
[ "$1" = --version ] && exec echo 0.100.0
{WORK}; echo '{json.dumps(CODEX_SAYS)}'; echo '{{"type": "turn.completed"}}'
"""


def project_for(page, folder):
    title = "Slip once" if page.name == "learning.md" else "Work"
    files = {
        "test_it.py": "import os\n\n\ndef test_it():\n    assert not os.path.exists('slip')\n",
        "package.json": '{"scripts": {"test": "true"}}',
        ".gitignore": "__pycache__/\n",
        ".claude/skills/testing/SKILL.md": "# Testing\n",
    }
    if page.name != "starting.md":
        files |= {
            "prd.json": json.dumps({"userStories": [{"id": "1", "title": title, "passes": False}]}),
            "PRD.md": "It works.\n",
            "tickets/001-more.md": "# More\n\nStatus: open\n",
            "my-agent.sh": f"{WORK}; echo '{DONE}'",
            ".ralph/default/loop.toml": 'tasks = "prd.json"\n[[gates]]\nname = "t"\nrun = "pytest"',
        }
    project = Project(folder, files)
    write(project.bin, {"claude": CLAUDE, "codex": CODEX, "mail": "#!/bin/sh\ncat"})
    write(project.home, {".config/fish/completions/.keep": ""})
    for program in project.bin.iterdir():
        program.chmod(0o755)
    return project


def as_script(block):
    """The block, with what a person would do between its lines."""
    lines = [PRELUDE]
    for line in block.replace("\\\n", "").splitlines():
        line = re.sub(r"\s+# .*", "", line)
        lasting = next((how for text, how in LASTING.items() if re.search(text, line)), None)
        if re.search(LINES_LEFT_OUT, line):
            continue
        if lasting:
            lines += [f"up '{lasting[0]}' {shlex.quote(line)}", "" if lasting[1] else "down"]
        elif line.startswith("ralph plan"):
            lines += [f"{line} --yes"]
        else:
            lines += [line, "ralph stop || true" if "--detach" in line else ""]
    return "\n".join(lines)


BLOCKS = [
    pytest.param(page, block, id=f"{page.stem}-{number}")
    for page in PAGES
    if page.name != "first-loop.md"  # it has a test of its own
    for number, block in enumerate(shell_blocks(page), 1)
    if not any(text in block for text in ELSEWHERE)
]


@pytest.mark.parametrize(("page", "block"), BLOCKS)
def test_a_block_runs(tmp_path, page, block):
    need("npm", *["temporal"] * ("temporal" in block))
    project = project_for(page, tmp_path)
    env = {
        "PATH": project.env["PATH"],
        "ANTHROPIC_API_KEY": "dummy",
        "OPENAI_API_KEY": "dummy",
        "SLACK_WEBHOOK": "http://127.0.0.1:9/nobody-listens",
        "BROWSER": "true",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    script = ["bash", "-evc", as_script(block)]
    ran = offline.run(script, {}, home=project.home, cwd=project.root, env=env).process
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_that_is_mentioned_has_the_flags_that_it_is_given(page):
    for line in re.findall(r"(?m)(?:^|`|\$ )ralph ([a-z][^`\n#|]*)", page.read_text()):
        words = re.sub(r"\"[^\"]*\"|'[^']*'|\[?-- .*|[][]", " ", line).split()
        command = ralph
        while words and isinstance(command, click.Group) and re.fullmatch("[a-z]+", words[0]):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, line
        flags = {"--help"} | {flag for param in command.params for flag in param.opts}
        assert {word.partition("=")[0] for word in words if word[0] == "-"} <= flags, line
