import codecs
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph.core.tasks import Task, ready_tasks
from ralph.errors import BadInput
from ralph.plans import add, load, mark

SAVED = st.tuples(
    st.sampled_from([(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (b"\xff\xfe", "utf-16-le")]),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
PIECES = [
    *("\n", "\n\n", "\r", "\u2028", " ", "    ", "word", "é日", '"', "\\", "`", "\0", "\ud800"),
    *("- [x] ", "[ ] ", "1. ", "# ", "## Optional", "### Task 9: ", "### US-009: ", "T009 "),
    *("```", "~~~", "<!--", "-->", "\n---\n", "\n===\n", "status: done", "**Status:** done"),
    *("\nCheck: `true`", "\n- Check command: `true`", "\nMay edit: `**`", "\nPriority: 0"),
    *("\n## Verification\n```\ntrue\n```", "\n## Validation Commands\n- `true`", "check: true"),
]
TRICKY = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


def again(plan):
    return load(plan.path, plan.root)


def bytes_of(plan):
    return {path: path.read_bytes() for path in plan.root.rglob("*") if path.is_file()}


def saver(style):
    (bom, codec), ending, final_newline = style
    return lambda t: bom + (t if final_newline else t.rstrip()).replace("\n", ending).encode(codec)


@settings(max_examples=8)
@given(SAVED, st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=4))
def test_marks_change_their_task_alone_however_the_file_is_saved(kind, sample, style, marks):
    clean, plan = sample(kind), sample(kind, saver(style))
    expected = [(task.key, task.status) for task in plan.tasks]
    for index, done in marks:
        mark(clean, clean.tasks[index], done)
        mark(plan, plan.tasks[index], done)
        expected[index] = (plan.tasks[index].key, "done" if done else "open")
    assert [(task.key, task.status) for task in again(plan).tasks] == expected
    for ours, theirs in zip(plan.files, clean.files, strict=True):
        assert ours.read_bytes() == saver(style)(theirs.read_text(encoding="utf-8"))


WORDS = {
    "ralph": ("open", "done"),
    "junkie": ("pending", "completed"),
    "milestones": ("TODO", "DONE"),
    "relentless-markdown": ("pending", "complete"),
    "tickets": ("todo", "done"),
    "checklist": ("[ ]", "[x]"),
    "ralphex": ("[ ]", "[x]"),
    "heading-boxes": ("[ ]", "[X]"),
    "spec-kit": ("[ ]", "[X]"),
    "numbered": ("3. ", "3. [x] "),
    "kiro": ("[ ]", "[x]"),
    "openspec": ("[ ]", "[x]"),
    "task-master": ("pending", "done"),
    "backlog": ("To Do", "Done"),
    "bmad": ("backlog", "done"),
    "beads": ("open", "closed"),
    "headings": ("PENDING", "DONE"),
    "sections": ("Not Started", "Complete"),
    "bullets": ("three.txt", "three.txt [COMPLETE]"),
}


def test_a_mark_is_one_value_in_the_files_own_word(kind, sample):
    plan = sample(kind)
    before = bytes_of(plan)
    mark(plan, plan.tasks[2], True)
    after = bytes_of(plan)
    [path] = [path for path in after if after[path] != before.get(path)]
    old, new = (word.encode() for word in WORDS.get(kind, ("false", "true")))
    spots = re.finditer(re.escape(old), before[path])
    assert after[path] in [before[path][: s.start()] + new + before[path][s.end() :] for s in spots]


@settings(max_examples=20)
@given(SAVED, TRICKY, TRICKY, st.lists(TRICKY, max_size=2), st.sampled_from(["", "1", "../x"]))
def test_an_added_task_is_last_and_its_text_stays_text(kind, sample, style, title, text, tests, id):
    plan = sample(kind, saver(style))
    before = bytes_of(plan)
    task = add(plan, Task(id, title + "z", text, tuple(tests), status="done", priority=-5))
    now = again(plan)
    assert now.tasks == (*plan.tasks, task)
    assert (task.status, task.check, task.may_edit) == ("open", None, ())
    assert replace(now, tasks=plan.tasks, files=plan.files) == plan
    assert ready_tasks(now, "any")[-1] == task
    for path, old in before.items():
        remaining = iter(path.read_bytes())
        assert all(byte in remaining for byte in old)


def test_what_a_person_gives_a_new_task_is_read_back(kind, sample):
    plan = sample(kind)
    given = Task(
        "", "Sign <!-- it --> 日本", "In ink.", ("It is dry",), depends_on=(plan.tasks[1].id,),
        check="mytool `pwd` # why", may_edit=("a/**",), for_person=True, complexity="hard",
    )  # fmt: skip
    task = add(plan, given)
    assert "In ink." in task.description
    needs = () if plan.sequence else given.depends_on
    expected = replace(given, id=task.id, depends_on=needs, priority=task.priority)
    assert replace(task, description="In ink.") == expected
    mark(plan, task, True)
    assert again(plan).tasks[-1].status == "done"


@pytest.mark.parametrize(
    ("name", "id"),
    [
        ("prd", "US-004"),
        ("ralphex", "3"),
        ("spec-kit", "T004"),
        ("tickets", "011"),
        ("keyed", "F4"),
    ],
)
def test_a_taken_id_gives_way_to_the_next_in_the_pattern(sample, name, id):
    plan = sample(name)
    assert add(plan, Task(plan.tasks[0].id, "More")).id == id


def test_a_new_task_is_laid_out_like_its_neighbours(sample):
    plan = sample("milestones")
    add(plan, Task("", "More"))
    row = '{"task_id": 4, "name": "More", "status": "TODO", "priority": "P2", "prerequisites": []}'
    assert f"// the last\n            {row},\n        ]" in plan.path.read_text()


@pytest.mark.parametrize("task", [Task("", " \n"), Task("", "More", depends_on=("T9",))])
def test_a_task_that_would_break_the_plan_is_not_added(sample, task):
    plan = sample("ralph")
    before = bytes_of(plan)
    with pytest.raises(BadInput):
        add(plan, task)
    assert bytes_of(plan) == before


@pytest.mark.parametrize("last", ["Optional", "Completed", "Manual testing", "High priority"])
def test_a_new_task_does_not_take_on_the_last_sections_meaning(put, last):
    plan = load(put(f"# Plan\n## Low priority\n- [ ] A\n## {last}\n- [x] B\n"))
    add(plan, Task("", "C"))
    assert [(t.id, t.title) for t in ready_tasks(again(plan), "any")] == [("1", "A"), ("3", "C")]


def test_edits_made_since_loading_are_kept_and_a_moved_task_is_found(put):
    plan = load(put("- [ ] A\n- [ ] B\n"))
    put("- [ ] New\n- [ ] A\n- [ ] B\n")
    mark(plan, plan.tasks[1], True)
    assert plan.path.read_text() == "- [ ] New\n- [ ] A\n- [x] B\n"


@pytest.mark.parametrize("now", [{"id": "a", "title": "Other"}, {"id": "b", "title": "A"}])
def test_a_task_that_is_gone_marks_no_other(put, now):
    plan = load(put([{"id": "a", "title": "A"}]))
    before = put([now]).read_bytes()
    with pytest.raises(BadInput, match="no longer in the plan"):
        mark(plan, plan.tasks[0], True)
    assert plan.path.read_bytes() == before


def test_a_slip_in_another_task_does_not_cost_a_mark(put):
    plan = load(put([{"id": "a", "passes": False}]))
    put([{"id": "a", "passes": False}, {"id": "b", "dependsOn": ["typo"]}])
    mark(plan, plan.tasks[0], True)
    assert '"passes": true' in plan.path.read_text()


def test_bytes_that_are_no_text_and_the_mode_survive(put):
    path = put("")
    path.write_bytes(b"- [ ] caf\xe9 \x81\r\n- [ ] B\n")
    path.chmod(0o640)
    plan = load(path)
    mark(plan, plan.tasks[0], True)
    assert path.read_bytes() == b"- [x] caf\xe9 \x81\r\n- [ ] B\n"
    assert path.stat().st_mode & 0o777 == 0o640


def test_writers_at_the_same_time_lose_nothing(sample):
    plan = sample("prd")
    with ThreadPoolExecutor(4) as pool:
        added = list(pool.map(lambda n: add(plan, Task("", f"More {n}")), range(8)))
    assert set(again(plan).tasks[3:]) == set(added)
    assert len({task.id for task in added}) == 8
