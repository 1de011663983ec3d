import shlex
import subprocess
from pathlib import Path

import pytest

from ralph.api.demo import scripted_agent
from support import offline
from support.loops import Project
from support.parts import git, write


@pytest.fixture
def newcomer(tmp_path, monkeypatch):
    """No git identity, and nothing on PATH but git and a shell's basics: no Python, no sandbox."""
    user = Project(tmp_path, {})
    for name in ("git", "sh"):
        (user.bin / name).symlink_to(subprocess.getoutput(f"command -v {name}"))
    (tmp_path / "temporary files").mkdir()
    user.env |= {"PATH": str(user.bin), "TMPDIR": str(tmp_path / "temporary files")}
    del user.env["GIT_CONFIG_GLOBAL"]
    return user


def next_commands(output):
    return [line.split("  # ")[0].strip() for line in output.split("\nNext\n")[1].splitlines()]


def test_a_lie_a_broken_test_and_a_hollow_test_are_caught_and_the_next_commands_work(newcomer):
    output = newcomer.ralph("demo", expect=0).stdout
    assert "built-in script, not a model" in output
    assert not [line for line in output.splitlines() if line.lstrip().startswith("!")]
    assert "newly failing: test_slug.py::Slug::test_digits" in output
    assert not git(newcomer.root, "status", "--porcelain")

    enter, *commands, with_agent = next_commands(output)
    assert with_agent.endswith("demo --agent claude")
    newcomer.root = Path(shlex.split(enter)[1])
    assert newcomer.results("demo") == ["dry", "rejected", "landed", "rejected", "landed"]
    assert "Rejected: not proven" in output
    assert output.count("The script says") == len(scripted_agent.TURNS)
    assert [task["proof_level"] for task in newcomer.json("status")["tasks"]] == ["tested"] * 2
    typed = subprocess.run(
        ["sh", "-ec", "\n".join([enter, *commands])],
        env=newcomer.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert typed.returncode == 0, typed.stderr
    assert "+import unicodedata" in typed.stdout
    assert "unicodedata" in (newcomer.root / "slug.py").read_text()


def test_the_users_settings_bring_no_real_agent_into_the_scripted_run(newcomer):
    settings = 'agent = "codex"\nmodel = "m"\nreview = true\nreviewer = "claude"\nfallback = "amp"'
    write(newcomer.env["RALPH_HOME"], {"settings.toml": settings})
    assert "Complete." in newcomer.ralph("demo", expect=0).stdout


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--agent claude", 5, "claude"),
        ("--agent nobody", 64, "nobody"),
        ("--model m", 64, "--agent"),
    ],
)
def test_a_demo_that_cannot_start_says_why_and_leaves_nothing(newcomer, flags, code, words):
    assert words in newcomer.ralph("demo", *flags.split(), expect=code).stdout.split("ralph: ")[1]
    assert not list(Path(newcomer.env["TMPDIR"]).iterdir())


def test_a_real_agent_does_the_same_job_in_the_sandbox(tmp_path):
    turns = [
        turn
        for _, files in scripted_agent.TURNS[2::2]
        for turn in (
            {"shell": "; ".join(f"printf %s {shlex.quote(x)} > {n}" for n, x in files.items())},
            {"text": "<promise>DONE</promise>"},
        )
    ]
    ran = offline.run(
        ["ralph", "demo", "--agent", "claude"],
        {"claude": turns},
        home=tmp_path / "home",
        cwd=tmp_path,
        env={"TMPDIR": str(tmp_path)},
    )
    output = ran.process.stdout
    assert ran.process.returncode == 0, output + ran.process.stderr
    assert "Sandbox  bwrap" in output
    assert "$2.00" in output
    assert next_commands(output)[1] == "ralph diff"
    assert "Leave punctuation out of slugs" in ran.requests["claude"][0].body
