import re
import shutil
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ralph.api.report import as_html, as_markdown, build_report
from ralph.api.report.html_report import PICTURE_BYTES
from ralph.api.report.markdown_report import MAX_BYTES, as_text
from ralph.cli.report_screen import show_report
from ralph.core import events as e
from ralph.core.reply import Usage
from ralph.core.results import GateSummary
from ralph.core.text import one_line
from support.journals import History

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PNG = b"\x89PNG\r\n\x1a\n"


@pytest.fixture
def history(tmp_path):
    return History(tmp_path, [{"title": "One", "status": "done"}, {"title": "Two"}])


def report_of(history):
    return build_report(history.saved())


def markdown_of(history):
    return as_markdown(report_of(history)).replace("\\", "")


def counted(passed):
    return (GateSummary("tests", False, passed, 1), GateSummary("check", True, 99, 0))


def pictured(before, after):
    gates = (GateSummary("tests", True), GateSummary("pages", True, artifacts=("g/a.png",)))
    return {"gates": gates, "files": {"before/2-a.png": PNG + before, "g/a.png": PNG + after}}


def test_a_cost_that_is_unknown_is_never_zero(history):
    history.iterate(history.tasks[0], cost=None)
    report = report_of(history)
    assert (report.cost.cost_usd, report.cost.cost_is_partial) == (None, False)
    assert [series.kind for series in report.series] == ["tokens"]
    assert "$" not in as_markdown(report)


def test_reviews_planning_and_calls_that_died_are_all_counted(history):
    one = history.tasks[0]
    history.iterate(one, cost=1)
    history.add(
        e.AgentStarted(2, "review", "codex", "big", 1, one),
        e.Spent(2, Usage(10, 0.5)),
        e.Spent(2, Usage(30, 2.0)),
        e.AgentStarted(3, "plan", "claude", "small", None, None),
        e.AgentEnded(3, Usage(5, 0.25), 1.0),
    )
    report = report_of(history)
    models = [(m.model, m.cost.cost_usd, m.cost.cost_is_partial) for m in report.models]
    assert models == [("big", 2.0, True), ("small", 1.25, False)]
    assert (report.tasks[0].cost.cost_usd, report.tasks[0].attempts) == (3.0, 1)
    assert (report.cost.cost_usd, report.cost_outside_tasks.cost_usd) == (3.25, 0.25)


def test_a_tick_that_the_runner_did_not_make_is_no_proof(history):
    history.add(e.TaskDone(history.tasks[1], "claimed"), e.Ticked(history.tasks[1]))
    assert [(t.status, t.proof) for t in report_of(history).tasks] == [
        ("done", None),
        ("open", None),
    ]
    assert "the runner didn't check it" in markdown_of(history)


def test_an_undone_task_and_its_second_landing(history):
    two = history.tasks[1]
    history.iterate(two, evidence=("old evidence",))
    history.add(e.TaskDone(two, "claimed"), e.RunEnded("complete", "Every task is done."))
    history.add(e.TaskReopened(two, "f" * 40))
    assert "**Ready.** 1 task is open for the next run: T2." in markdown_of(history)
    assert "Every task is done" not in markdown_of(history)
    assert report_of(history).tasks[1].status == "undone"
    assert "undone by fffffff" in markdown_of(history)
    assert "old evidence" not in markdown_of(history)

    history.start()
    history.iterate(two)
    history.add(e.TaskDone(two, "its check turned green"))
    task = report_of(history).tasks[1]
    assert (task.status, task.proof, task.attempts) == ("done", "its check turned green", 2)
    assert [landed.undone_by for landed in task.landed] == ["f" * 40, None]


def test_a_new_task_with_an_old_id_inherits_nothing(history):
    history.iterate(e.TaskRef("T2", "From an earlier plan"))
    tasks = [(t.id, t.status, t.attempts) for t in report_of(history).tasks]
    assert tasks[1:] == [("T2", "open", 0), ("T2", "dropped", 1)]


def test_a_plan_that_cannot_be_read_leaves_the_journals_account(history):
    history.iterate(history.tasks[0])
    history.add(e.TaskDone(history.tasks[0], "claimed"))
    (history.loop.root / "tasks.json").write_text("{")
    assert re.search(r"Needs you\s+.*tasks.json(.|\n)*\*\*done\*\* T1 One", markdown_of(history))


def test_what_deserves_a_look_is_named_across_runs(history):
    one, two = history.tasks
    history.add(e.FailuresSetAside({"tests": ("test_old",)}), e.HostsRefused(("db:5432", "a;b")))
    history.iterate(one, test_edits=("tests/kept",), flaky=("browser",))
    history.add(e.RunEnded("ceiling", "Out of iterations."))
    history.start()
    history.iterate(two, "rejected", test_edits=("tests/refused",))
    history.add(e.TaskParked(two, "stalled", "5 were rejected"), e.RunEnded("stalled", "Stuck."))
    text = markdown_of(history)
    for words in (
        "ralph plan --split T2",
        "Test: test_old",
        "--allow db:5432",
        "--allow 'a;b'",
        "browser passed only when run again (iteration 1)",
        "**test edit** tests/kept",
        "**ceiling** 1. Out of iterations.",
    ):
        assert words in text
    assert "tests/refused" not in text


def test_plots_follow_the_tip_and_not_rejected_work(history):
    history.add(e.TipMeasured("0" * 40, counted(2)[:1]))
    for result, passed in ("rejected", 0), ("landed", 9), ("held", 1):
        history.iterate(history.tasks[0], result, gates=counted(passed))
    passing, _ = report_of(history).series
    assert passing.points == [(0, 2), (2, 9)]
    assert "`▁▁██` Passing tests: tests, 2 → 9" in markdown_of(history)


def test_only_pictures_that_changed_are_shown_and_lost_ones_are_no_fault(history):
    history.iterate(history.tasks[0], **pictured(b"a", b"b"))
    history.iterate(history.tasks[0], **pictured(b"b", b"b"))
    report = report_of(history)
    assert as_html(report).count("<img") == 2
    assert "1 screenshot looked the same" in as_html(report)

    shutil.rmtree(history.loop.history / "iterations")
    assert "<img" not in as_html(report)
    assert [(one.folder, one.screenshots) for one in report_of(history).iterations] == [
        (None, [])
    ] * 2


def test_pictures_beyond_the_pages_room_are_named_instead(history):
    third = bytes(PICTURE_BYTES // 3)
    for _ in range(2):
        history.iterate(history.tasks[0], **pictured(third, third + b"!"))
    page = as_html(report_of(history))
    assert page.count("<img") == 2
    assert "Not shown here: .ralph/night/history/iterations/0001/g/a.png" in page


def test_a_long_history_makes_a_report_of_bounded_size(tmp_path, capsys):
    history = History(tmp_path, [{"title": f"{n} " + "long " * 50} for n in range(500)])
    words = "*é* " * 150
    for n in range(5000):
        task, gates = history.tasks[n // 10], counted(n)[:1]
        history.iterate(task, summary=words, evidence=(words,), test_edits=(f"t{n}",), gates=gates)
    report = report_of(history)
    assert len(report.iterations) == 5000
    assert len(as_markdown(report).encode()) <= MAX_BYTES
    assert len(as_html(report).encode()) < 3 * 2**20
    show_report(report)
    shown = capsys.readouterr().out
    assert shown.count("\n") < 500
    assert "4,980 earlier" in shown
    assert "5000. T500" in shown


def tags_in(html):
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.feed(html)
    return tags


def test_text_from_agents_and_users_stays_text_in_every_form(tmp_path, capsys):
    odd = '"><blink onload=x>\x1b[2J[red] [a](b) ![c](d) | ``` \n# @them'
    history = History(tmp_path, [{"title": "<blink>One"}, {"title": "<blink>Two"}])
    gate = GateSummary(odd, False, 1, 1, 2.0, artifacts=("<blink>.png", "<blink>.txt"))
    files = dict.fromkeys(gate.artifacts, PNG)
    said = {"evidence": (odd,), "test_edits": (odd,), "flaky": (odd,), "gates": (gate,)}
    history.iterate(history.tasks[0], model=odd, reason=odd, summary=odd, files=files, **said)
    history.add(
        e.HostsRefused((odd,)),
        e.FailuresSetAside({odd: (odd,)}),
        e.Notice(odd, warning=True),
        e.TaskParked(history.tasks[1], "question", odd),
        e.RunEnded("waiting", odd),
    )
    report = report_of(history)
    page, rendered = as_html(report), MARKDOWN.render(as_markdown(report))
    assert not {"blink", "onload", "script", "link"} & tags_in(page)
    assert not {"blink", "a", "img"} & tags_in(rendered)
    assert rendered.count("<h1>") == 1
    assert "@them" not in re.sub("<code>.*?</code>", "", rendered)
    show_report(report)
    shown = capsys.readouterr().out
    assert "[red] [a](b)" in shown
    assert "\x1b" not in shown + page + rendered


_LIVE = ["@me", "#12", "GH-3", "http://a", "www.a", "a.io", ":tada:"]
_PIECES = st.sampled_from([*_LIVE, *"\\`*_[]()<>!&|~#-+=.:;$ 1a", "&amp;", "<b>", "1. ", "---"])


@given(st.lists(_PIECES, min_size=1, max_size=12).map("".join).map(one_line).filter(bool))
def test_any_line_reads_the_same_in_markdown_with_live_words_as_code(line):
    for document, shape in (
        (as_text(line), ["paragraph_open"]),
        (f"| {as_text(line)} |\n| - |", ["table_open", "thead_open", "tr_open", "th_open"]),
    ):
        tokens = MARKDOWN.parse(document)
        assert [token.type for token in tokens[: len(shape)]] == shape
        parts = tokens[len(shape)].children
        assert {part.type for part in parts} <= {"text", "code_inline"}
        assert "".join(part.content for part in parts) == line
        prose = " ".join(part.content for part in parts if part.type == "text")
        assert not any(word in prose for word in _LIVE)
