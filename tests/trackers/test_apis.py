"""Each client against a server that keeps to that API's docs."""

import os
import time

import pytest

from ralph import trackers
from ralph.errors import BadInput, CannotWork, RalphError
from ralph.trackers.address import parse_address
from ralph.trackers.issue_list import issues_at
from support.trackers import TOKEN
from support.web import Server


@pytest.fixture
def connect():
    opened = []

    def connected(address):
        opened.append(trackers.connect(parse_address(address)))
        return opened[-1]

    yield connected
    for client in opened:
        client.api.close()


def test_every_page_is_read_and_only_open_matches_count(tracker):
    wanted = [str(tracker.add(f"Issue {n}")) for n in range(205)]
    tracker.add("Not labelled", labels=())
    tracker.close(tracker.add("Closed"))
    assert [task.id for task in issues_at(tracker.address).tasks] == wanted


def test_blockers_are_dependencies_and_one_outside_the_plan_blocks(tracker):
    outside, closed = tracker.add("Outside", labels=()), tracker.add("Closed")
    tracker.close(closed)
    many = [tracker.add(f"Part {n}") for n in range(7)]
    tracker.add("Whole", blockers=[closed, *many])
    tracker.add("Stuck", blockers=[outside])
    *_, whole, stuck = issues_at(tracker.address).tasks
    assert (whole.status, whole.depends_on) == ("open", tuple(map(str, many)))
    assert (stuck.status, stuck.depends_on) == ("blocked", ())


def test_a_misspelt_name_is_not_an_empty_plan(tracker):
    assert issues_at(tracker.address).tasks == ()
    with pytest.raises(BadInput, match="no label 'rlaph'"):
        issues_at(tracker.address.replace("ralph", "rlaph"))
    with pytest.raises(BadInput, match=r"acme/shpo: Not Found|no team NEG"):
        issues_at(tracker.address.replace("shop", "shpo").replace("eng", "neg"))


def test_a_wrong_or_missing_token_names_its_variable(tracker, monkeypatch, tmp_path):
    _, variable = tracker.env
    monkeypatch.setenv("PATH", str(tmp_path))  # no gh to ask
    for token in ("wrong", "two\nlines", ""):
        monkeypatch.setenv(variable, token)
        with pytest.raises(CannotWork, match=variable):
            issues_at(tracker.address)
    assert len(tracker.requests) == 1


@pytest.mark.parametrize(
    "answer",
    [
        None,
        (502, b"<html>Bad gateway</html>", {}),
        (200, b"<html>Sign in</html>", {}),
        (200, {"data": {"issues": None}}, {}),
        (200, [{"number": 1}], {}),
        (500, {"message": f"No {TOKEN}\x1b[2J", "errors": [{"message": f"No {TOKEN}\x1b[2J"}]}, {}),
    ],
)
def test_any_other_answer_is_one_line_without_the_token(tracker, answer):
    tracker.instead = lambda request: answer
    with pytest.raises(trackers.TrackerError) as raised:
        issues_at(tracker.address)
    assert TOKEN not in str(raised.value)
    assert str(raised.value).isprintable()


def test_the_token_goes_to_one_origin_only(github, monkeypatch):
    github.add("One")
    with Server() as other:
        away = f"{other.url}/issues"
        for answer in (301, b"", {"Location": away}), (200, [], {"Link": f'<{away}>; rel="next"'}):
            github.instead = lambda request, answer=answer: answer
            with pytest.raises(trackers.TrackerError, match="another host"):
                issues_at(github.address)
        assert other.requests == []
    monkeypatch.setenv("GITHUB_API_URL", github.url.replace("//", "//me:secret@"))
    with pytest.raises(BadInput, match="GITHUB_API_URL should be"):
        issues_at(github.address)


def test_a_renamed_repository_is_followed(github):
    github.add("One")
    github.instead = lambda request: (
        "/old/" in request.path and (301, b"", {"Location": request.path.replace("old", "shop")})
    )
    assert [task.title for task in issues_at("github:acme/old?label=ralph").tasks] == ["One"]


def test_pull_requests_are_no_tasks(github):
    github.add("A pull request", pull_request={"url": f"{github.url}/repos/acme/shop/pulls/1"})
    github.add("An issue")
    assert [task.id for task in issues_at(github.address).tasks] == ["2"]


def test_the_login_of_gh_stands_in_for_a_variable(github, monkeypatch, tmp_path):
    asked = f"auth token --hostname={github.url.removeprefix('http://')}"
    (tmp_path / "gh").write_text(f'#!/bin/sh\n[ "$*" = "{asked}" ] && echo {TOKEN}')
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("GH_TOKEN")
    github.add("One")
    assert len(issues_at(github.address).tasks) == 1


def test_polls_are_conditional_and_see_a_page_start_behind_a_full_one(github, connect):
    for n in range(99):
        github.add(f"Issue {n}")
    client = connect(github.address)
    assert client.issues() == client.issues()
    assert github.unchanged == 1
    for total in (100, 101):
        github.add("More")
        assert len(client.issues()) == total


def refused_for(server, client, answer):
    """For how many seconds the client then stays away."""
    server.instead = lambda request: answer
    for _ in range(2):
        with pytest.raises(RalphError, match="rate limit"):
            client.issues()
    assert len(server.requests) == 1
    return pytest.approx(client.api.limited_until - time.time(), abs=30)


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (403, {"x-ratelimit-remaining": 0}, 3000),
        (429, {"x-ratelimit-remaining": 0}, 3000),
        (403, {"x-ratelimit-remaining": 7, "retry-after": 500}, 500),
        (403, {"x-ratelimit-remaining": 7}, 60),
    ],
)
def test_githubs_rate_limits_are_waited_out(github, connect, status, headers, seconds):
    headers = headers | {"x-ratelimit-reset": int(time.time()) + 3000}
    answer = status, {"message": "You have exceeded a secondary rate limit."}, headers
    assert seconds == refused_for(github, connect(github.address), answer)


def test_linears_rate_limit_comes_as_400_and_in_milliseconds(linear, connect):
    error = {"message": "Rate limit exceeded", "extensions": {"code": "RATELIMITED"}}
    reset = int(time.time() + 900) * 1000
    headers = {"X-RateLimit-Complexity-Remaining": 0, "X-RateLimit-Complexity-Reset": reset}
    assert refused_for(linear, connect(linear.address), (400, {"errors": [error]}, headers)) == 900


def test_part_of_linears_answer_is_not_taken_for_the_whole(linear):
    page = {"nodes": [], "pageInfo": {"hasNextPage": False}}
    linear.instead = lambda _: (200, {"data": {"issues": page}, "errors": [{"message": "Oh"}]}, {})
    with pytest.raises(trackers.TrackerError, match="Linear answered: Oh"):
        issues_at(linear.address)


def test_linears_filters_and_priorities(linear):
    fields = {"project": {"name": "Big Shop"}, "assignee": {"email": "a@example.com"}}
    linear.add("None", **fields)
    linear.add("Urgent", priority=1, **fields)
    linear.add("Another team's", team={"key": "OPS"}, **fields)
    linear.add("No project")
    plan = issues_at("linear:ENG?project=big%20shop&assignee=a@example.com&state=todo")
    assert [(task.title, task.priority) for task in plan.tasks] == [("None", None), ("Urgent", 1)]


def test_a_comment_is_found_again_however_many_follow(tracker, connect):
    tracker.add("One")
    client = connect(tracker.address)
    (issue,) = client.issues()
    for n in range(102):
        client.comment(issue, f"as `{n:04}`")
    assert [client.has_comment(issue, n) for n in ("0000", "0101", "0102")] == [1, 1, 0]
