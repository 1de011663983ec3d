import codecs
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph.core.tasks import ready_tasks
from ralph.errors import BadInput
from ralph.plans import load, load_copy, mark
from ralph.plans.documents import MAX_BYTES

FORMATS = {
    "heading-boxes": "checklist",
    "keyed": "tasks-json",
    "milestones": "tasks-json",
    "relentless-markdown": "relentless",
}


def test_each_format_is_told_and_read(kind, sample):
    plan = sample(kind)
    assert plan.format == FORMATS.get(kind, kind)
    assert [(task.title, task.status) for task in plan.tasks] == [
        ("Write one.txt", "done"),
        ("Write two.txt", "open"),
        ("Write three.txt", "open"),
    ]
    assert ready_tasks(plan)[0].title == "Write two.txt"
    assert plan.files
    assert all(path.is_absolute() and path.is_file() for path in plan.files)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode("cp1252"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n\n" + text.rstrip()).encode("utf-16-be"),
    ],
    ids=["bom-crlf", "cr-cp1252", "utf-16", "blank-lines-no-bom"],
)
def test_a_file_saved_another_way_reads_the_same(kind, sample, saved):
    assert sample(kind, saved).tasks == sample(kind).tasks


def test_json_pasted_in_a_code_fence_is_read_and_marked(put):
    text = '```json\n{"version": 1.0, "tasks": [{"title": "`A`", "status": "open"}]}\n```\n'
    plan = load(put(text))
    mark(plan, plan.tasks[0], True)
    assert (plan.format, plan.path.read_text()) == ("ralph", text.replace("open", "done"))


def test_the_name_does_not_decide_the_format(put):
    assert load(put("[a link](x)\n\n- [ ] Boxed\n", "tasks.json")).format == "checklist"
    assert load(put({"userStories": [{"title": "A"}]}, "plan.md")).format == "prd"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{\n"tasks": [\n{"title": "A", "passes": fal', "line 3: not valid JSON"),
        ('{\n"tasks": [\n{"title": "A"}\n', "line 3: .*ends too soon"),
        ('[{"title": "A"}\n{"title": "B"}]', "line 2: .*expecting ','"),
        ([{"id": "a", "dependsOn": ["b"]}, {"id": "b", "dependsOn": ["a"]}], "cycle: a → b → a"),
        ([{"id": "a", "dependsOn": ["a"]}], "cycle: a → a"),
        ([{"id": "a", "dependsOn": ["z"]}], 'task a depends on "z"'),
        ([{"passes": False}], "task 1: it has no title"),
        ([{"title": "A"}, "B"], "task 2 should be an object"),
        ({"project": "", "phases": []}, "no tasks"),
        ([], "no tasks"),
        ("", "no tasks"),
        ("<!--\n- [ ] hidden\n-->\n", "no tasks"),
        ("- [x] A\n```\n- [ ] B\n", "line 2: this code fence never ends"),
        ("- [x] A\n<!-- note\n- [ ] B\n", "line 2: this comment never ends"),
        ("- [x] A\n<<<<<<< HEAD\n- [ ] B\n=======\n", "line 2: .*merge conflict"),
        pytest.param("[" * 70 + "]" * 70, "deeper than 64", id="deep"),
        pytest.param("[" * 100_000, "deeper than 64", id="very deep"),
        pytest.param('[{"id": ' + "9" * 5000 + "}]", "number too long", id="long number"),
        ("PK\x03\x04\0\0", "not text"),
    ],
)
def test_a_bad_plan_is_refused_with_its_file_and_place(put, content, said):
    path = put(content)
    with pytest.raises(BadInput, match=said) as refusal:
        load(path)
    assert str(path) in str(refusal.value)


def test_what_is_no_plan_file_is_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(MAX_BYTES * 100)
    for name, said in (("pipe", "regular"), ("huge", "20 MB"), ("gone", "No such"), ("", "no tas")):
        with pytest.raises(BadInput, match=said):
            load(tmp_path / name)


@settings(max_examples=15)
@given(st.data())
def test_a_damaged_plan_is_read_or_refused_and_never_crashes(kind, sample, data):
    plan = sample(kind)
    path = data.draw(st.sampled_from(plan.files))
    text = path.read_bytes()
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    patch = data.draw(st.sampled_from([b"", b"\n", b"null", b"[]", b'"', b"\xff", b"#", b"```"]))
    name = str(path.relative_to(plan.root))
    try:
        tasks = load_copy(plan, plan.root, {name: text[:start] + patch + text[end:]}).tasks
    except BadInput:
        return
    assert 0 < len(tasks) == len({task.id for task in tasks})


def test_a_copy_is_read_in_place_of_the_file_and_nothing_is_written(kind, sample):
    plan, theirs = sample(kind), sample(kind)
    mark(theirs, theirs.tasks[1], True)
    copies = {str(path.relative_to(theirs.root)): path.read_bytes() for path in theirs.files}
    assert load_copy(plan, plan.root, copies).tasks[1].status == "done"
    assert load(plan.path, plan.root) == plan


def test_a_copy_may_hold_a_new_ticket(sample):
    plan = sample("tickets")
    copy = load_copy(plan, plan.root, {"docs/tickets/011-more.md": b"# More\n"})
    assert (copy.tasks[-1].id, copy.tasks[-1].title) == ("011", "More")


def test_links_out_of_the_root_are_not_followed(put, tmp_path):
    root = put([{"title": "A", "passes": False}], "repo/prd.json").parent
    (root / "PROMPT.md").symlink_to(put("private", "elsewhere.md"))
    (root / "linked.md").symlink_to(put("- [ ] private", "list.md"))
    assert load(root / "prd.json", root).prompt_file is None
    with pytest.raises(BadInput, match="leads outside"):
        load(root / "linked.md", root)
    assert load(tmp_path / "list.md", root).tasks[0].title == "private"


def test_a_relative_path_or_the_plans_folder_will_do(sample, monkeypatch):
    plan = sample("pageai")
    monkeypatch.chdir(plan.root)
    assert load(plan.path.parent.relative_to(plan.root)) == plan


def test_loading_imports_no_heavy_library():
    code = "import sys, ralph.plans; print({'markdown_it', 'yaml', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
