"""What a run does with the parts of a plan that aren't tasks."""

from support.loops import DONE, Project
from support.parts import write

PLAN = "## Tasks\n- [ ] Write a\n\n## Success Criteria\n- [ ] There is a manual\n"
WORK = f"touch work-$N; {DONE}"


def test_what_the_reviewer_finds_unmet_at_the_end_becomes_a_task(tmp_path):
    project = Project(tmp_path, {"plan.md": PLAN + "- [ ] It works on a phone\n"})
    phone = "<criterion>2 UNCHECKED: I have none.</criterion>"
    project.program(
        "reviewer",
        "[ -e work-2 ] && said='MET: I read it.' || said='UNMET: No manual.'\n"
        f'echo "<criterion>1 $said</criterion>{phone}<remark>It is thin.</remark>"\n'
        "echo '<verdict>PASS</verdict>'",
    )
    flags = "--tasks", "plan.md", "--reviewer-cmd", "reviewer", "--proof", "off"
    for _ in ("the first run", "another, which pays for nothing"):
        ended = project.run(WORK, *flags, expect=0)
        assert "the reviewer couldn't check: It works on a phone." in ended.stdout
        assert (project.calls(), project.calls("reviewer")) == (2, 2)
    assert "There is a manual" in project.prompt(1, "reviewer")
    assert "No manual." in project.prompt(2)
    assert "I have none." not in project.prompt(2)
    report = project.ralph("report", expect=0).stdout
    for said in ("Met: I read it", "Not checked: I have none", "It is thin."):
        assert said in report


def test_criteria_that_stay_unmet_keep_the_run_from_completing(tmp_path):
    project = Project(tmp_path, {"plan.md": PLAN})
    project.program("reviewer", "echo 'No manual.'; echo '<verdict>FAIL</verdict>'")
    ended = project.run(WORK, "--tasks", "plan.md", "--reviewer-cmd", "reviewer", "--proof", "off")
    assert ended.returncode == 4
    assert "not the plan's closing criteria: No manual." in ended.stdout
    assert project.json("report")["closing_criteria"][0]["backed_by"] == "Nothing confirms it"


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
