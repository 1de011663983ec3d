import os
from pathlib import Path

import pytest

from ralph.repo import Checkout, Commits, WorkingCopy
from support.parts import repository


@pytest.fixture(autouse=True)
def _own_home(_own_settings, monkeypatch):
    """The oldest git that we support knows no GIT_CONFIG_GLOBAL."""
    settings = Path(os.environ["GIT_CONFIG_GLOBAL"])
    settings.with_name(".gitconfig").symlink_to(settings)
    monkeypatch.setenv("HOME", str(settings.parent))


@pytest.fixture
def root(tmp_path):
    files = {"a.txt": "1\n2\n3\n4\n5\n", "src/app.py": "x = 1\n", ".gitignore": "out/\n.env\n"}
    return repository(tmp_path / "my проект", files)


@pytest.fixture
def commits(root, tmp_path):
    return Commits(Checkout.find(root), tmp_path / "cache")


@pytest.fixture
def head(commits):
    return commits.checkout.head()


@pytest.fixture
def workspace(commits, head, tmp_path):
    workspace = WorkingCopy(commits.checkout, tmp_path / "cache" / "agent")
    workspace.reset(head)
    return workspace
