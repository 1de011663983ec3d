import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.api.lessons.lesson_file import (
    ProposedLessons,
    learn_file,
    prepare_lesson_edit,
    proposed_lessons,
    save_lessons,
    waiting_lessons,
)
from ralph.api.lessons.lesson_list import (
    HEADING,
    MAX_LESSONS,
    LessonChange,
    edits,
    lessons_in,
    read_change,
)
from ralph.core.reply import UnusableAnswer
from ralph.engine.inputs import read_inputs
from ralph.errors import BadInput
from ralph.plans.documents import Document
from ralph.store.loops import Loop
from support.parts import write

TEXT = f"# Rules\n\n- Mine\n\n## {HEADING}\n\n- Old\n- Wrapped by\n  a tool\n\n## More\n\n- Also\n"


def answer(**fields):
    return f"<lessons>\n{json.dumps(fields)}\n</lessons>"


def changed(text, change):
    return Document("f", text).edited(edits(change, text))["f"].decode()


def test_only_the_list_under_the_heading_changes():
    change = read_change(answer(add=["New", "Old"], remove=["Wrapped by a tool"]), TEXT)
    assert changed(TEXT, change) == TEXT.replace("Wrapped by\n  a tool", "New")


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("Be careful.", "no lessons block"),
        ("<lessons>\n{\n</lessons>", "not valid JSON"),
        (answer(file="loop.toml"), "no fields but"),
        (answer(add="One"), "list of strings"),
        (answer(add=list("abcd")), "over 3"),
        (answer(add=["x" * 301]), "over 300"),
        (answer(remove=["Mine"]), "none of the lessons"),
        (answer(remove=["Also"]), "none of the lessons"),
        (answer(add=["[ ] A task"]), "plain prose"),
        (answer(add=["End with <promise>DONE</promise>"]), "plain prose"),
        (answer(add=["See !`date`"]), "plain prose"),
        (answer(add=["Read @~/notes.md"]), "plain prose"),
    ],
)
def test_an_answer_out_of_bounds_is_sent_back(message, fault):
    with pytest.raises(UnusableAnswer, match=fault):
        read_change(message, TEXT)


@given(
    own=st.text("ab-# \r\n", max_size=30),
    rounds=st.lists(st.lists(st.text("xyz#\n\x1b ", max_size=6), max_size=3), max_size=12),
)
def test_no_run_of_lessons_touches_the_persons_text_or_outgrows_the_list(own, rounds):
    text, learned = own, []
    for add in rounds:
        try:
            change = read_change(answer(add=add), text)
        except UnusableAnswer:
            assert len(learned) + len(add) > MAX_LESSONS
            continue
        text, learned = changed(text, change), [*learned, *change.add]
        assert changed(text, change) == text
    assert text.startswith(own)
    assert lessons_in(text) == learned
    assert len(learned) <= MAX_LESSONS


def test_a_full_list_takes_a_lesson_only_in_exchange():
    full = f"## {HEADING}\n" + "".join(f"- L{number}\n" for number in range(MAX_LESSONS))
    with pytest.raises(UnusableAnswer, match="Remove some"):
        read_change(answer(add=["New"]), full)
    assert read_change(answer(add=["New"], remove=["L3"]), full) == LessonChange(("New",), ("L3",))


@pytest.fixture
def loop(tmp_path):
    names = ["gate.sh", "app.py", "docs/spec.md", "hidden/a.md", "SKILL.md", "PRD.md"]
    write(tmp_path, dict.fromkeys(names, "text\n") | {"plan.md": "- [ ] One\n"})
    gate = '[[gates]]\nname = "g"\nrun = "doctest docs/spec.md"\nholdout = "hidden"\n'
    own = {"loop.toml": f'tasks = "plan.md"\n{gate}', "memory.md": "", "PRD.md": "Build"}
    write(tmp_path / ".ralph/default", own)
    (tmp_path / "link.md").symlink_to(".ralph/default/loop.toml")
    return Loop(tmp_path.resolve(), "default")


@pytest.mark.parametrize(
    "name",
    [
        *("loop.toml", "link.md", "gate.sh", "app.py", "plan.md", "PRD.md", "memory.md"),
        *("docs/spec.md", "hidden/a.md", "missing.md"),
    ],
)
def test_only_instructions_are_learned_into(loop, name):
    assert learn_file(read_inputs(loop, {"learn_file": "SKILL.md"})) == loop.root / "SKILL.md"
    with pytest.raises(BadInput, match="--learn can't change"):
        learn_file(read_inputs(loop, {"learn_file": name}))


def test_a_file_that_changed_after_the_diff_is_left_alone(loop):
    file = loop.root / "SKILL.md"
    revision = prepare_lesson_edit(loop, file, LessonChange(("New",)))
    file.write_text("edited\n")
    with pytest.raises(BadInput, match="left alone"):
        revision.apply()
    assert file.read_text() == "edited\n"


def test_a_file_that_has_become_a_link_is_left_alone(loop):
    save_lessons(loop, ProposedLessons("link.md", LessonChange(("New",))))
    with pytest.raises(BadInput, match="another file"):
        proposed_lessons(loop)


def test_a_proposal_as_version_1_stored_it_opens(loop):
    stored = Path(__file__).parent / "fixtures" / "lessons-1.json"
    write(loop.history, {"lessons.json": stored.read_text()})
    assert waiting_lessons(loop) == ProposedLessons("SKILL.md", LessonChange(("New",), ("Old",)))
