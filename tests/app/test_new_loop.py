from dataclasses import replace

import pytest

from ralph.api.app.folders import listing_of
from ralph.api.app.loop_files import Conflict
from ralph.api.app.new_loop import Choices, create, defaults_for
from ralph.api.app.proposal_form import Planning, accept_proposal, edit_proposal, planning_of
from ralph.api.planning.saved_plans import last_request
from ralph.errors import BadInput
from support.parts import commit, write
from support.planners import answer, task


def test_a_plan_is_offered_until_a_loop_works_through_it(project):
    commit(project.root, {"fix_plan.md": "- [ ] Pay\n"})
    assert defaults_for(project.root).plans == ["fix_plan.md"]
    create(Choices(str(project.root), "pay", tasks="fix_plan.md", commands=["true"]))
    assert defaults_for(project.root).plans == []


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"repository": "nowhere"}, "full path"),
        ({"name": "../up"}, "can't name a loop"),
        ({"limits": {"iterations": "0"}}, "greater than 0"),
        ({"limits": {"cost_usd": "nan"}}, "finite"),
    ],
)
def test_a_bad_choice_is_named_and_nothing_is_written(project, given, says):
    with pytest.raises(BadInput, match=says):
        create(Choices(**{"repository": str(project.root), "name": "pay", **given}))
    assert not (project.root / ".ralph").exists()


def test_folders_are_browsed_and_a_refused_loop_leaves_no_new_one(project):
    write(project.home, {"code/notes.txt": "", "code/.secret/a": "", "code/Old/a": ""})
    listing = listing_of(f"{project.home}/code/Old/..")
    assert ([one.name for one in listing.folders], listing.repository) == (["Old"], None)
    assert listing_of(f"{project.root}/new").repository == str(project.root)
    for path, says in [("code/notes.txt", "is a file"), ("gone/new", "no folder")]:
        with pytest.raises(BadInput, match=says):
            listing_of(f"{project.home}/{path}")
    before = sorted(project.home.rglob("*"))
    for name in ("new", "Old"):
        folder = f"{project.home}/code/{name}"
        with pytest.raises(BadInput, match="Time takes"):
            create(Choices(folder, "pay", make_repository=True, limits={"time": "soon"}))
    assert sorted(project.home.rglob("*")) == before


def test_an_idea_waits_in_a_plan_of_its_own_and_only_what_was_shown_is_accepted(project):
    commit(project.root, {"fix_plan.md": "- [ ] Pay\n"})
    loop = create(Choices(str(project.root), "greet", prd="\ufeff# Greet\n", commands=["true"]))
    assert planning_of(loop) == Planning("# Greet")
    last_request(loop).keep(answer(task("N1", "Greet")))
    shown = planning_of(loop).proposal
    edit_proposal(loop, replace(shown, tasks=[replace(shown.tasks[0], check="make")]))
    with pytest.raises(Conflict):
        accept_proposal(loop, shown.version)
    [added] = accept_proposal(loop, planning_of(loop).proposal.version)
    assert (added.title, added.check, planning_of(loop)) == ("Greet", "make", Planning())
    assert (loop.folder / "PRD.md").read_text() == "# Greet\n"
    assert (project.root / "fix_plan.md").read_text() == "- [ ] Pay\n"
