import pytest

from ralph.trackers import github
from support.pull_requests import PullRequest, Storage, give_remote


@pytest.fixture
def host(monkeypatch):
    """Gives a project a remote, and returns GitHub's side of its pull request."""
    with Storage() as storage, PullRequest(None, storage) as server:

        def hosted(project):
            give_remote(project)
            server.remote = project.scratch / "remote"
            project.env |= server.env
            for name in github.GitHub.variables:
                monkeypatch.delenv(name, raising=False)
            for name in ("PATH", *server.env):
                monkeypatch.setenv(name, project.env[name])
            monkeypatch.setattr(github, "WRITE_SECONDS", 0)
            return server

        yield hosted
