"""What a run does with the parts of a plan that aren't tasks."""

from support.loops import DONE, Project
from support.parts import write

PLAN = "## Tasks\n- [ ] Write a\n\n## Success Criteria\n- [ ] There is a manual\n"
WORK = f"touch work-$N; {DONE}"


def test_what_the_reviewer_finds_unmet_at_the_end_becomes_a_task(tmp_path):
    project = Project(tmp_path, {"plan.md": PLAN})
    unmet = "echo '<finding>No manual.</finding>'; echo '<verdict>FAIL</verdict>'"
    project.program(
        "reviewer", f"[ -e work-2 ] && echo '<verdict>PASS</verdict>' || {{ {unmet}; }}"
    )
    ended = project.run(WORK, "--tasks", "plan.md", "--reviewer-cmd", "reviewer", expect=0)
    assert "The closing criteria are met." in ended.stdout
    assert "There is a manual" in project.prompt(1, "reviewer")
    assert "No manual." in project.prompt(2)
    assert (project.calls(), project.calls("reviewer")) == (2, 2)


def test_with_no_reviewer_the_ending_says_that_they_were_not_checked(tmp_path):
    project = Project(tmp_path, {"plan.md": PLAN})
    assert "criteria weren't checked" in project.run(WORK, "--tasks", "plan.md", expect=0).stdout


def test_the_agent_is_told_of_reference_files_and_gets_those_that_git_lacks(tmp_path):
    project = Project(tmp_path, {"README.md": "Hello"})
    spec = ".kiro/specs/cart"
    files = {
        f"{spec}/tasks.md": "- [ ] 1. Write a\n",
        f"{spec}/design.md": "Blue",
        ".ralph/default/mock.txt": "x",
    }
    write(project.root, files)
    project.run(f"cp {spec}/design.md seen; {DONE}", expect=0)
    assert (project.landed("seen"), project.landed(f"{spec}/design.md")) == ("Blue", None)
    assert f"{spec}/design.md" in project.prompt(1)
    assert ".ralph/default/mock.txt" in project.prompt(1)
