"""What is particular to Kiro, OpenSpec, Task Master, Backlog.md, BMAD, Beads and ralphy."""

import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph.core.tasks import ready_tasks
from ralph.errors import BadInput
from ralph.plans import find, load, mark, plain_yaml
from ralph.plans.documents import Document
from ralph.plans.yaml_text import YamlText


@pytest.mark.parametrize("name", ["kiro", "task-master"])
def test_sub_tasks_come_in_order_with_their_marks_and_details(sample, name):
    task = sample(name).tasks[1]
    steps = r"\[x\] .*Choose the word.*Keep it short.*\[ \] .*Save the file.*with a newline"
    assert re.search(steps, task.description, re.S)
    assert not any("Choose" in text or "spelling" in text for text in task.criteria)


@pytest.mark.parametrize(
    ("name", "files"),
    [("kiro", ["requirements.md", "design.md"]), ("openspec", ["proposal.md", "spec.md"])],
)
def test_the_files_beside_a_plan_are_its_references(sample, name, files):
    assert [path.name for path in sample(name).references] == files


def test_a_story_names_its_file(sample):
    assert "implementation-artifacts/1-2-two.md`" in sample("bmad").tasks[1].description


def test_an_unquoted_placeholder_from_bmads_template_is_text(put, tmp_path):
    text = "story_location: {project-root}/told\ndevelopment_status:\n  1-1-log-in: backlog\n"
    put("# Story 1.1: Log in\n", "told/1-1-log-in.md")
    plan = load(put(text, "docs/sprint-status.yaml"), tmp_path)
    assert "told/1-1-log-in.md" in plan.tasks[0].description
    mark(plan, plan.tasks[0], True)
    assert plan.path.read_text() == text.replace("backlog", "done")


def test_task_master_takes_the_named_tag_then_the_current_then_master(sample):
    plan = sample("task-master")
    assert load(Path(f"{plan.path}#master"), plan.root).tasks[0].title == "Think"
    with pytest.raises(BadInput, match="has the tags master, counting"):
        load(Path(f"{plan.path}#other"), plan.root)
    (plan.root / ".taskmaster/state.json").unlink()
    assert load(plan.path, plan.root).part == "master"
    mark(plan, plan.tasks[1], True)
    assert load(plan.address, plan.root).tasks[1].status == "done"


def test_stale_links_do_not_make_a_tools_file_invalid(put):
    needs = {1: [9, 2], 2: ["1.3", "2.1"], 3: [8]}
    rows = [{"id": id, "title": "A", "dependencies": ids} for id, ids in needs.items()]
    rows[0]["status"] = "done"
    plan = load(put({"master": {"tasks": rows}}))
    assert [task.id for task in ready_tasks(plan)] == ["2", "3"]
    assert [re.search(r'task 3 depends on "8"', doubt) is not None for doubt in plan.doubts] == [
        True
    ]


def issue(id, **links):
    needs = [{"depends_on_id": to, "type": kind.replace("_", "-")} for kind, to in links.items()]
    return json.dumps(
        {"id": id, "title": id, "issue_type": "task", "status": "open", "dependencies": needs}
    )


def test_an_epic_comes_after_its_children_which_wait_for_what_it_does(put):
    lines = [issue("epic", blocks="first"), issue("child", parent_child="epic"), issue("first")]
    tasks = load(put("\n".join(lines))).tasks
    assert [task.depends_on for task in tasks] == [("first", "child"), ("first",), ()]


def test_a_backlog_parent_comes_last_even_if_a_child_names_it(put):
    put("---\nid: task-1\n---\n", "backlog/tasks/task-1 - All.md")
    put("---\nparent_task_id: task-01\n---\n", "backlog/tasks/task-1.10 - B.md")
    child = "---\nparent_task_id: task-1\ndependencies: [task-1]\n---\n"
    plan = load(put(child, "backlog/tasks/task-1.2 - A.md").parent)
    assert [task.id for task in ready_tasks(plan)] == ["task-1.2", "task-1.10"]


def test_the_file_is_unchanged_if_bd_refuses_a_mark(sample, put, monkeypatch):
    plan = sample("beads")
    (plan.root / ".git").mkdir()
    (plan.path.parent / "beads.db").touch()
    program = put('#!/bin/sh\necho "locked: $*"; exit 1\n', "bin/bd")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(BadInput, match=r"locked: close .*count-b2"):
        mark(plan, plan.tasks[1], True)
    assert load(plan.path, plan.root) == plan


def test_a_parallel_group_is_ready_together(put):
    rows = (f"- title: 'X-{n}: A'\n  parallel_group: {group}\n" for n, group in enumerate("112"))
    plan = load(put("tasks:\n" + "".join(rows), "tasks.yaml"))
    assert [task.id for task in ready_tasks(plan)] == ["X-0", "X-1"]


def test_another_tools_tasks_yaml_is_no_plan(put, tmp_path):
    put("kind: Task\n---\ntasks:\n  - name: build\n", "tasks.yaml")
    assert find(tmp_path) == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("tasks:\n  - title: A\n   completed: false\n", "line 3: not valid YAML"),
        ("tasks: &a\n  - title: *a\n", "nests too deeply|aliases"),
        ("development_status:\n  1-1-a: done\n  1-1-a: backlog\n", "two stories"),
    ],
)
def test_bad_yaml_is_refused_with_its_place(put, text, said):
    with pytest.raises(BadInput, match=said):
        load(put(text, "plan.yaml"))


YAML_LINES = st.tuples(
    st.sampled_from(["", "", "  ", "  ", "    ", " "]),
    st.sampled_from(["", "", "- "]),
    st.sampled_from(["a: ", "b: ", "c: ", "d:", ""]),
    st.sampled_from(
        [
            *(
                "",
                "",
                "x",
                "x y # z",
                "x#y",
                "x: y",
                "012",
                "1.10",
                "True",
                "~",
                "'a''b'",
                "'a: b'",
            ),
            '"q"',
            "[]",
            "[a, 1]",
            '["a", "b"]',
            "|",
            "|-",
            "# z",
            "x:",
            "x  ",
            "a[0], {b}",
        ]
    ),
).map("".join)


@settings(max_examples=400)
@given(st.sampled_from(["k:", "k: |", "k:\n  - a: 1"]), st.lists(YAML_LINES, max_size=3))
def test_the_quick_reader_agrees_with_the_library(start, lines):
    text = "\n".join([start, *lines, ""])
    if (quick := plain_yaml.load(text)) is not None:
        assert quick == YamlText(Document(Path("plan.yaml"), f"---\n{text}")).data
