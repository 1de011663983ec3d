"""Ladders and pins, with named stand-ins as the agents."""

from support.loops import DONE, Project, plan
from support.parts import write

LOOP = """
tasks = "tasks.json"
sandbox = "none"
gates = [{ name = "sound", run = "! test -e broken" }]

[agents.small]
run = "small"

[agents.large]
run = "large"

[ladders]
good = [{ agent = "small", model = "s1" }, { agent = "small", model = "s2" }, { agent = "large" }]
"""
WORK = f'rm -f broken; echo "$RALPH_MODEL" > "$RALPH_TASK_ID.txt"; {DONE}'


def laddered(tmp_path, *tasks, small=WORK):
    project = Project(tmp_path, {"tasks.json": plan(*tasks)})
    write(project.root, {".ralph/default/loop.toml": LOOP})
    project.program("small", small)
    project.program("large", WORK)
    return project


def agent_models(project):
    return [(call["agent"], call["model"]) for call in project.events("agent_started")]


def test_a_task_climbs_an_edited_ladder_when_dry_or_rejected_and_the_next_starts_low(tmp_path):
    small = f"case $N in 1) ;; 2) touch broken; {DONE};; *) {WORK};; esac"
    project = laddered(tmp_path, "Fix a typo", "Fix another typo", small=small)
    project.ralph("run", "--mode", "good", expect=0)

    assert project.results() == ["dry", "rejected", "landed", "landed"]
    assert agent_models(project) == [
        ("small", "s1"),
        ("small", "s2"),
        ("large", None),
        ("small", "s1"),
    ]


def test_a_pinned_task_keeps_its_agent_and_model_after_a_rejection(tmp_path):
    pinned = {"title": "Redesign it", "agent": "small", "model": "special"}
    project = laddered(tmp_path, pinned, small=f"[ $N = 1 ] && touch broken && exit; {WORK}")
    project.ralph("run", "--mode", "good", expect=0)

    assert agent_models(project) == [("small", "special")] * 2
    assert project.landed("T1.txt") == "special"


def test_a_dry_run_gives_each_choice_with_its_reason(tmp_path):
    tasks = (
        "Fix a typo",
        {"title": "Add a", "complexity": "hard"},
        {"title": "Add b", "agent": "large"},
    )
    project = laddered(tmp_path, *tasks)
    lines = [
        line.split()
        for line in project.ralph(
            "run", "--mode", "good", "--dry-run", expect=0
        ).stdout.splitlines()
    ]

    for row in (
        "T1 Fix a typo small:s1 estimated trivial",
        "T2 Add a large declared hard",
        "T3 Add b large the task pins it",
    ):
        assert row.split() in lines
    assert project.calls("small") == project.calls("large") == 0


def test_a_pin_on_an_unknown_agent_is_refused_before_anything_runs(tmp_path):
    project = laddered(tmp_path, "First", {"title": "Second", "agent": "larg"})
    assert "'larg'" in project.ralph("run", "--mode", "good", expect=64).stdout
    assert project.calls("small") == 0
