"""Pushing a loop's branch and opening its pull request, through git and `gh`."""

import json
import shlex
import shutil
import subprocess
from contextlib import closing
from dataclasses import dataclass

from ralph.api.history import branch_of, commits_of
from ralph.api.report import write_report
from ralph.api.status import plan_of
from ralph.core.state import State
from ralph.core.tasks import Plan
from ralph.core.text import head, join_some, one_line, tail
from ralph.errors import BadInput, CannotWork, RalphError
from ralph.repo import Checkout
from ralph.repo.fast_forward import current_branch
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.store.waiting import locked_or_borrowed
from ralph.system.files import read_text
from ralph.system.git import environment, git
from ralph.system.secrets import whole_environment
from ralph.trackers.address import is_tracked
from ralph.trackers.closing import (
    closing_lines,
    page_without_closing_words,
    without_issue_references,
)
from ralph.trackers.github import GitHubClient
from ralph.trackers.pull_request_api import PullRequestApi

_SECONDS = 1800  # a pre-push hook may run the tests
_MAX_BYTES = 65_000  # of a body


@dataclass(frozen=True)
class PullRequest:
    url: str
    branch: str
    remote: str
    created: bool  # otherwise an open one was updated
    answered: int = 0  # review comments


def open_pull_request(loop: Loop, base: str | None = None, draft: bool = False) -> PullRequest:
    with locked_or_borrowed(loop):
        return publish(loop, base, draft)


def publish(loop: Loop, base: str | None = None, draft: bool = False) -> PullRequest:
    """Push, open or update the pull request, and answer its comments. The caller has the lock."""
    checkout, state = Checkout.find(loop.root), Journal(loop).state
    branch = branch_of(loop, state)
    if current_branch(checkout) != branch.name and not branch.unmerged():
        raise CannotWork(f"{branch.name} has nothing to merge: HEAD has all of its work.")
    remote, upstream = _destination(checkout, branch.name)
    by_hand = f", or push it yourself: git push {shlex.quote(remote)} {shlex.quote(branch.name)}"
    url = find_pull_request(loop, branch.name, by_hand)  # first: nothing is pushed with no login
    _push(loop, remote, branch.name)
    write_report(loop)
    # The report is already escaped, and short enough for GitHub.
    title, body = _title(loop, branch.tip()), read_text(loop.report_file)
    if plan := _issues_of(loop, state):
        title = without_issue_references(title)  # or Linear would close the issue it names
        closes = closing_lines(loop.root, plan, state, _range(branch.tip(), checkout.head()))
        # These go first, where no code fence that the report leaves open can swallow them.
        body = head(f"{closes}\n{page_without_closing_words(body)}".lstrip(), _MAX_BYTES)
    if url:
        _gh(loop, "edit", url, "--body-file=-", *([f"--base={base}"] if base else []), body=body)
        answered = _answer_comments(loop, url, state, branch.tip())
        return PullRequest(url, branch.name, remote, False, answered)
    flags = [f"--head={branch.name}", f"--title={title}", "--body-file=-"]
    flags += [f"--base={base or upstream}"] if base or upstream else []
    said = _gh(loop, "create", *flags, *(["--draft"] if draft else []), body=body)
    return PullRequest(said.strip().rpartition("\n")[2], branch.name, remote, created=True)


def _answer_comments(loop: Loop, url: str, state: State, tip: str) -> int:
    """Reply to each comment whose revision was pushed. GitHub is asked which have their reply."""
    pushed = set(git(loop.root, "rev-list", *_range(tip, Checkout.find(loop.root).head())).split())
    done = {id: commit for id, commit in state.from_pull_request.items() if commit in pushed}
    if not done:
        return 0
    try:
        with closing(PullRequestApi(url)) as api:
            waiting = [one for one in api.comments() if one.id in done and not one.answered]
            for comment in waiting:
                api.answer(comment, done[comment.id])
    except RalphError as problem:
        raise CannotWork(
            f"The branch is pushed, but not every comment is answered. {problem} "
            "`ralph pr` answers the rest."
        ) from None
    return len(waiting)


def _issues_of(loop: Loop, state: State) -> Plan | None:
    try:
        plan, _ = plan_of(loop, state)
    except BadInput:
        return None
    return plan if is_tracked(plan) else None


def _range(tip: str, on: str | None) -> list[str]:
    return [tip, f"^{on}"] if on and on != tip else [tip]


def _destination(checkout: Checkout, own: str) -> tuple[str, str | None]:
    """The remote to push to, and the branch there that the current one follows."""
    remotes, settings = git(checkout.root, "remote").split(), checkout.settings()
    if not remotes:
        raise CannotWork(
            "This repository has no remote. Add one with `git remote add origin URL`, "
            "or take the work here with `ralph merge`."
        )
    on = current_branch(checkout)
    followed = settings.get(f"branch.{on}.remote")
    choices = [settings.get("remote.pushdefault"), followed, "origin"]
    remote = next((name for name in choices if name and name in remotes), None)
    if not remote and len(remotes) > 1:
        raise CannotWork(
            f"There are several remotes: {join_some(remotes, 10)}. "
            "Choose one with `git config remote.pushDefault NAME`."
        )
    upstream = settings.get(f"branch.{on}.merge", "") if followed in remotes and on != own else ""
    return remote or remotes[0], upstream.removeprefix("refs/heads/") or None


def _push(loop: Loop, remote: str, branch: str) -> None:
    ref = f"refs/heads/{branch}"
    done = _run(
        loop, "git", "push", "--porcelain", "--no-follow-tags", "--", remote, f"{ref}:{ref}"
    )
    if "[rejected]" in done.stdout:
        there, name = shlex.quote(remote), shlex.quote(branch)
        raise CannotWork(
            f"{branch} on {remote} has commits that the loop's branch lacks, and a push is never "
            "forced. Merge them into the loop's branch:\n"
            f"  git switch {name} && git pull --no-rebase {there} {name} && git switch -\n"
            f"If they were merged or given up, delete it there: git push {there} --delete {name}"
        )
    if done.returncode:
        raise CannotWork(
            f"git couldn't push {branch} to {remote}. It has to work with no prompt for a "
            f"password. It said:\n{tail((done.stdout + done.stderr).strip(), 2000)}"
        )


def find_pull_request(loop: Loop, branch: str, without_gh: str = ".") -> str | None:
    """The address of the branch's open pull request."""
    if not shutil.which("gh"):
        raise CannotWork(
            f"gh is not on PATH. Install GitHub's CLI and run `gh auth login`{without_gh}"
        )
    said = _gh(loop, "list", f"--head={branch}", "--state=open", "--json=url,isCrossRepository")
    try:
        # Anyone's fork may have a branch of the same name.
        return next(
            (str(pr["url"]) for pr in json.loads(said) if not pr["isCrossRepository"]), None
        )
    except (ValueError, KeyError, TypeError):
        raise CannotWork(f"`gh pr list` gave no list: {one_line(said)}. Upgrade gh.") from None


def _title(loop: Loop, tip: str) -> str:
    commits = commits_of(loop)
    on = commits.checkout.head()
    beyond = _range(tip, on)[1:]
    listed = git(loop.root, "rev-list", "--oneline", "--no-merges", tip, *beyond, "--").split("\n")
    first = one_line(listed[-1 if beyond else 0].partition(" ")[2]) or loop.name
    return f"{first} (and {len(listed) - 1} more)" if beyond and listed[1:] else first


def _gh(loop: Loop, *args: str, body: str = "") -> str:
    done = _run(loop, "gh", "pr", *args, stdin=body)
    if done.returncode:
        said = tail((done.stderr or done.stdout).strip(), 2000)
        raise CannotWork(f"`gh pr {args[0]}` exited {done.returncode}: {said}")
    return done.stdout


def _run(loop: Loop, *argv: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Run git or gh with the user's hooks enabled, since LFS uploads its files in one."""
    quiet = {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "NO_COLOR": "1"}
    forced = ("GH_FORCE_TTY", "CLICOLOR_FORCE")
    # A run keeps these from its agents.
    tokens = {k: v for k, v in whole_environment().items() if k in GitHubClient.variables}
    try:
        return subprocess.run(
            argv,
            cwd=loop.root,
            env={name: value for name, value in environment().items() if name not in forced}
            | tokens
            | quiet,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS,
            start_new_session=True,  # with no terminal, ssh can't ask for anything either
        )
    except subprocess.TimeoutExpired:
        raise CannotWork(f"`{' '.join(argv[:2])}` didn't finish. Try it by hand.") from None
