"""Addresses, and what becomes of text that anyone may have written."""

import re
from dataclasses import replace
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.core.tasks import Task, ready_tasks
from ralph.engine.commit_message import commit_message
from ralph.errors import BadInput
from ralph.trackers.address import parse_address
from ralph.trackers.closing import finished_at
from ralph.trackers.issues import Issue, body_of, issue_plan, title_of

ADDRESS = parse_address("github:a/b?label=ralph")
ISSUE = Issue("1", "One", "", "a/b#1", 0, 0)
PIECES = [
    *("Fixes ", "Closes ", "#", "2", "a/b", "ENG", "GH", "-", "/issues/", "@", "[skip ci]", " "),
    *("\n", "\r", "\x1b", "\u2028", "check: x", "Ralph-Undo: 1", "<!--", "-->", "```", "`"),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)


@pytest.mark.parametrize(
    "text",
    [
        *("github:a/b", "github:a/b?", "linear:ENG", "github:a?label=x", "github:a/..?label=x"),
        *("github:a/b?label=", "github:a/b?label=x,", "github:a/b?state=all"),
        *("github:a/b?assignee=*", "github:a/b?milestone=none", "github:a/b?creator=a&creator=b"),
    ],
)
def test_an_address_that_could_match_any_issue_is_refused(text):
    with pytest.raises(BadInput):
        parse_address(text)


@given(
    st.lists(st.text(min_size=1).map(str.strip).filter(lambda x: x not in ("", "*")), min_size=1)
)
def test_labels_come_through_an_address_whole(labels):
    query = "&".join(f"label={quote(label, safe='')}" for label in labels)
    assert parse_address(f" GitHub:a/b?{query}").values("label") == labels


@given(texts, texts)
def test_an_issue_fills_only_the_title_and_a_quoted_description(title, body):
    (task,) = issue_plan(ADDRESS, [replace(ISSUE, title=title_of(title), body=body_of(body))]).tasks
    assert task == Task("1", task.title, task.description, closes="a/b#1")
    assert all(line.startswith(">") for line in task.description.splitlines()[2:])


@given(texts, st.lists(texts, max_size=2), st.booleans())
def test_a_commit_acts_on_its_own_issue_alone(title, evidence, finishes):
    message = commit_message(Task("1", title_of(title), closes="a/b#1"), 1, evidence, finishes)
    assert finished_at([ISSUE], [(5, message)]) == ({"1": 5} if finishes else {})
    rest = message.replace("\nCloses a/b#1\n", "")
    assert not re.search(r"#\d|[A-Z]-\d|/issues/\d|@\w|\[skip ci\]", rest)


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("a <!-- b\nc --> d", "a  d"),
        ("a\n<!-- to the end\nb", "a"),
        ("a <!-- b\n<!-- c", "a <!-- b"),
        ("`<!-- a -->`\n```\n<!-- b -->\U000e0041\n```", "`<!-- a -->`\n```\n<!-- b -->\n```"),
        ("a" + "<!--" * 20_000, "a" + "<!--" * 20_000),
    ],
    ids=range(5),
)
def test_what_a_tracker_hides_is_left_out(body, shown):
    assert body_of(body) == shown


@given(st.lists(st.sets(st.integers(0, 6), max_size=2), min_size=1, max_size=6))
def test_any_web_of_blockers_has_a_task_to_start_or_one_to_blame(needs):
    issues = [
        Issue(str(n), "T", "", f"a/b#{n}", 0, 0, blockers=tuple(f"a/b#{m}" for m in blockers))
        for n, blockers in enumerate(needs)
    ]
    plan = issue_plan(ADDRESS, issues)
    ready = {task.id for task in ready_tasks(plan, "plan", ())}
    assert ready == {issue.id for issue in issues if not issue.blockers}
    assert ready or any(task.status == "blocked" for task in plan.tasks)
