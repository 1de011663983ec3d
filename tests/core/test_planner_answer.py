import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.api.planning.planner import PlannerPromptParts, planning_prompt
from ralph.core.planner_answer import AnswerRules, parse_plan_proposal
from ralph.core.reply import UnusableAnswer
from ralph.core.tasks import Task
from support.planners import PRD, answer, task

KNOWN = AnswerRules(known=(Task("1", "Old"),), wants_prd=True)
A = task("N1", "A")


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("I would start with the parser.", "no tasks block"),
        (answer(A).replace('"simple"', '"simp'), "not valid JSON"),
        (answer(), "There are no tasks"),
        (answer(A, prd=""), "no prd block"),
        (answer(task("N1", "A", "N2"), task("N2", "B", "N1")), "cycle"),
        (answer(task("N1", "A", "N1")), "cycle"),
        (answer(task("N1", "A", "N9")), "depends on N9"),
        (answer(A, task("N1", "B")), "has this id"),
        (answer(task("1", "A")), "has this id"),
        (answer(task("N1", "old")), "has this title"),
        (answer(task("N1", " ")), r"tasks\[0\].title is empty"),
        (answer(A | {"acceptance_criteria": []}), "no acceptance_criteria"),
        (answer(A | {"acceptance_criteria": list("abcdefghi")}), "too large"),
        (answer(A | {"description": "x" * 2001}), "too large"),
        (answer(*(task(f"N{n}", f"T{n}") for n in range(41))), "over 40 tasks"),
        (answer(A | {"complexity": "epic"}), "should be 'trivial'"),
        (answer(A | {"check": "true\nfalse"}), "one line"),
        (answer(A | {"check": "false\x1b[2K"}), "one line"),
        (answer(A | {"check": "echo 'a"}), "never closed"),
        (answer(A, gates=["true"]), '"gates" is not a field'),
        *(
            (answer(A | {field: "x"}), f"{field} is not a field that you may set")
            for field in ("may_edit", "status", "agent", "model", "max_cost_usd")
        ),
    ],
    ids=lambda value: value[:30].strip(),
)
def test_a_fault_is_named(message, fault):
    with pytest.raises(UnusableAnswer, match=fault):
        parse_plan_proposal(message, KNOWN)


def test_an_answer_is_read_as_models_write_it():
    row = task(7, "Quote </tasks>", 1, complexity="Hard", check="", description="See\n<tasks>")
    message = answer(row).replace("<tasks>\n{", "<tasks>\n```json\n{")
    message = message.replace("}\n</tasks>", "}\n```\n</tasks>")
    proposal = parse_plan_proposal(f"A draft:\n<tasks>\nnot yet\n</tasks>\n{message}Done.", KNOWN)
    [read] = proposal.tasks
    assert (read.id, read.title, read.depends_on) == ("7", "Quote </tasks>", ("1",))
    assert (read.complexity, read.check, proposal.prd) == ("hard", None, PRD)


@pytest.mark.parametrize("whole", [None, Task("1", "Old")])
def test_an_echo_of_the_prompt_is_no_answer(whole):
    terms = AnswerRules(whole=whole, wants_prd=True, wants_gates=True)
    with pytest.raises(UnusableAnswer, match="no tasks block"):
        parse_plan_proposal(
            planning_prompt(PlannerPromptParts("An idea", terms, [], None, [])), terms
        )


def test_the_last_part_is_held_to_the_terms_of_the_whole():
    whole = Task("1", "Old", "Long", ("All of it",), check="a | b", may_edit=("t/*",), model="m")
    message = answer(A, task("N2", "B", check="c"))
    first, last = parse_plan_proposal(message, AnswerRules((whole,), whole)).tasks
    assert (first.check, first.may_edit, first.model) == (None, ("t/*",), "m")
    assert (last.check, last.criteria) == ("c && ( a | b )", ("B shows", "All of it"))
    assert last.description.endswith("Old\n\nLong")
    with pytest.raises(UnusableAnswer, match="at least two"):
        parse_plan_proposal(answer(A), AnswerRules((whole,), whole))


@given(st.permutations(range(6)), st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_each_task_comes_after_those_that_it_needs(order, edges):
    rows = [task(f"N{n}", f"T{n}", *(f"N{a}" for a, b in edges if a < b == n)) for n in order]
    seen = set()
    for read in parse_plan_proposal(answer(*rows), KNOWN).tasks:
        assert seen.issuperset(read.depends_on)
        seen.add(read.id)
    assert len(seen) == 6


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@given(st.sampled_from([*A, "check", "description", "for_person"]), JSON)
def test_any_value_is_either_a_fault_or_safe_to_show(field, value):
    try:
        [read] = parse_plan_proposal(answer(A | {field: value}), KNOWN).tasks
    except UnusableAnswer as unusable:
        shown = "".join(unusable.faults)
    else:
        shown = "".join([read.id, read.title, read.description, read.check or "", *read.criteria])
    assert shown.encode()
    assert "\x1b" not in shown


def test_the_parts_of_a_task_keep_its_settings():
    settings = {"may_edit": ("t/*",), "agent": "codex", "model": "m", "gates": ("make",)}
    settings |= {"max_cost_usd": 2.0, "max_attempts": 3}
    terms = AnswerRules(whole=Task("1", "Whole", **settings))
    for part in parse_plan_proposal(answer(A, task("N2", "B")), terms).tasks:
        assert {name: getattr(part, name) for name in settings} == settings
