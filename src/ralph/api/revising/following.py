"""`--from-pr`: a run takes revisions from its pull request, and pushes what answers them."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from ralph.api.finishing.pull_request import find_pull_request, publish
from ralph.api.revising.from_pull_request import take_revisions
from ralph.core import events as e
from ralph.core.text import count
from ralph.engine.rounds import Work
from ralph.engine.run import Run
from ralph.errors import RalphError
from ralph.store.waiting import locked_or_borrowed
from ralph.trackers.pull_request_api import PullRequestApi

POLL_SECONDS = 60.0


@dataclass
class PullRequestFollower:
    """Does nothing unless the setting is on. No fault of GitHub's harms the run."""

    run: Run
    _url: str | None = None  # at the last look
    _pushed: str = ""
    _due: float = 0.0
    _trouble: str = ""  # as last reported

    def around(self, work: Work) -> Work:
        """Look before each task, and push once the work has ended."""
        self.run.step_hooks.append(self._look)

        def worked(run: Run) -> e.RunEnded:
            ending = work(run)
            if ending.outcome not in ("stopped", "failed") and self._has_news():
                with self._reporting():
                    self._push()
            return ending

        return worked

    def while_waiting(self) -> None:
        """Look, and push what a failed push or a `ralph sync` has left."""
        if self._look() and self._has_news():
            with self._reporting(), locked_or_borrowed(self.run.loop):
                self._push()

    def _look(self) -> bool:
        """Take new revisions if a look is due. Returns whether one was made."""
        run = self.run
        if not run.settings.from_pr or time.monotonic() < self._due:
            return False
        self._due = time.monotonic() + POLL_SECONDS
        with self._reporting():
            self._url = find_pull_request(run.loop, run.branch.name)
            if not self._url:
                raise RalphError(f"{run.branch.name} has no open pull request. See `ralph pr`.")
            with closing(PullRequestApi(self._url)) as api:
                try:
                    take_revisions(run.loop, api)
                finally:
                    self._due += max(api.api.limited_until - time.time(), 0)
            run.journal.catch_up()
            return True
        return False

    def _has_news(self) -> bool:
        run = self.run
        if not (run.settings.from_pr and self._url) or run.stop_requested():
            return False
        return run.branch.tip() != self._pushed and run.branch.unmerged()

    def _push(self) -> None:
        run, tip = self.run, self.run.branch.tip()
        if find_pull_request(run.loop, run.branch.name):  # one that was closed isn't opened again
            request = publish(run.loop)
            answers = f" Answered {count(request.answered, 'comment')}." if request.answered else ""
            run.record(e.Notice(f"{request.url} has {tip[:7]}.{answers}"))
        self._pushed, self._trouble = tip, ""

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except RalphError as problem:
            if str(problem) != self._trouble:
                self._trouble = str(problem)
                self.run.record(e.Notice(f"{problem} The run goes on.", warning=True))
