import subprocess

import pytest

from ralph.core.tasks import all_of
from ralph.plans.vocabulary import as_command


@pytest.mark.parametrize(
    "text",
    [
        "go test ./...",
        "CI=1 npm run lint",
        "./check.sh",
        "pytest -k 'a and b'",
        "test -f a.txt",
        "make",
    ],
)
def test_commands_are_taken(text):
    assert as_command(text) == as_command(f"`{text}`") == text


@pytest.mark.parametrize(
    "text",
    [
        "make sure it builds",
        "make a backup",
        "go to the page",
        "npm test passes",
        "test login flow",
        "npm run dev",
        "cargo build completes cleanly",
        "pytest <path>",
        "Run `make`",
        "",
    ],
)
def test_sentences_and_servers_are_not(text):
    assert as_command(text) is None


@pytest.mark.parametrize(
    ("commands", "status"),
    [(["false", "false || true"], 1), (["true # note", "false"], 1), (["true;", "true"], 0)],
)
def test_joined_commands_pass_only_if_each_does(commands, status):
    assert subprocess.run(all_of(commands), shell=True).returncode == status
