import os
import pty
import shutil
import subprocess

import pytest

from ralph.api.edit_tasks import add_task, finish_task
from ralph.api.finishing import lifecycle
from ralph.api.finishing.merge import merge
from ralph.api.history import diff_of, files_of, last_flags
from ralph.api.starting.init import init_loop
from ralph.api.status import status_of
from ralph.errors import BadInput, CannotWork
from ralph.store.journal import Journal
from ralph.store.loops import Loop, known_loops
from support.finished import WORK, finished, run
from support.loops import DONE, Project, plan
from support.parts import git, need, until, write


def refs(project, prefix="refs/"):
    return git(project.root, "for-each-ref", "--format=%(refname)", prefix).split()


def test_a_running_loop_is_left_alone_and_an_ended_one_can_be_reviewed(tmp_path):
    project, loop = finished(tmp_path)
    with loop.locked():
        for change in (
            lifecycle.mark_reviewed,
            lifecycle.clean,
            lambda loop: lifecycle.rename(loop, "other"),
            lambda loop: lifecycle.remove(loop, force=True),
        ):
            with pytest.raises(CannotWork, match="already running"):
                change(loop)
        assert "left alone" in project.ralph("clean", expect=0).stdout
    assert loop.cache.exists()
    assert status_of(loop).status == "needs-review"
    assert "is reviewed" in project.ralph("reviewed", expect=0).stdout
    assert status_of(loop).status == "idle"


def test_a_renamed_loop_keeps_its_plan_history_and_work(tmp_path):
    project = Project(tmp_path, {"README": ""})
    write(project.root, {".ralph/default/plan.json": plan("One"), ".ralph/taken/x": ""})
    old = run(project, tasks=".ralph/default/plan.json")
    for name in ("taken", "../up", "a b"):
        with pytest.raises(BadInput):
            lifecycle.rename(old, name)
    project.ralph("rename", "billing", expect=0)
    new = Loop(project.root, "billing")
    assert known_loops() == [new]
    assert not old.folder.exists()
    assert not old.cache.exists()
    assert refs(project, "refs/heads") == ["refs/heads/main", "refs/heads/ralph/billing"]
    assert refs(project, "refs/ralph/default") == []
    assert [task.status for task in status_of(new).tasks] == ["done"]
    assert "+T1" in diff_of(new, 1)
    assert "+T1" in diff_of(new)
    assert status_of(new).branch == "ralph/billing"
    assert "ralph merge" in [step.command for step in status_of(new).next]
    assert merge(new).branch == "ralph/billing"
    assert [step.command for step in status_of(new).next] == ["ralph report"]
    assert (project.root / "T1.txt").exists()


def test_unmerged_work_is_dropped_only_on_a_persons_word(tmp_path):
    project, loop = finished(tmp_path)
    write(project.root, {".ralph/other-tool.md": "theirs"})
    git(project.root, "branch", "ralph/mine")
    assert "--force" in project.ralph("remove", expect=5).stdout
    for answer, code in ((b"n\n", 5), (b"y\n", 0)):
        assert project.landed("T1.txt") == "T1"
        ours, theirs = pty.openpty()
        with project.start("remove", stdin=theirs, stdout=theirs) as process:
            os.write(ours, answer)
            assert process.wait(60) == code
        os.close(ours)
        os.close(theirs)
    assert refs(project) == ["refs/heads/main", "refs/heads/ralph/mine"]
    assert os.listdir(project.root / ".ralph") == ["other-tool.md"]
    assert '"done"' in (project.root / "tasks.json").read_text()
    assert not loop.cache.exists()


def test_removing_a_merged_loop_spares_a_namesake_branch(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    git(project.root, "branch", "ralph/default")
    merge(loop := run(project))
    lifecycle.remove(loop)
    assert refs(project) == ["refs/heads/main", "refs/heads/ralph/default"]
    assert git(project.root, "status", "--porcelain", "--ignored") == ""


def test_cleaning_keeps_what_the_next_run_needs(tmp_path):
    gate = "test ! -e bad || { echo Found a bad file; false; }"
    script = f"{WORK}; test $RALPH_TASK_ID = T1 || touch bad"
    project, loop = finished(
        tmp_path, tasks=("One", "Two"), gate=gate, script=script, limits={"iterations": 2}
    )
    run(project, "echo '<promise>BLOCKED:later</promise>'; exit", gate)
    journal = loop.journal_file.read_bytes()
    assert lifecycle.clean(loop) > 0
    assert lifecycle.clean(loop) == 0
    assert loop.journal_file.read_bytes() == journal
    assert not loop.cache.exists()
    assert not loop.run_folder(1).exists()
    assert not loop.iteration_folder(1).exists()
    assert files_of(loop, 3)
    assert "refs/ralph/default/candidates/1" not in refs(project)
    git(project.root, "gc", "-q", "--prune=now")
    run(project, f"cat > {tmp_path}/prompt; rm bad", gate)
    assert "Found a bad file" in (tmp_path / "prompt").read_text()
    assert project.landed("T2.txt") == "T2"


def test_what_a_killed_run_left_survives_cleaning_and_renaming(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    args = project.run_args('echo half > half; touch "$T/began"; sleep 60', "--tasks", "tasks.json")
    with project.start(*args) as process:
        until((tmp_path / "began").exists, "the agent starts")
        process.kill()
    loop = Loop(project.root, "default")
    lifecycle.clean(loop)
    assert lifecycle.unmerged_work(loop) == ["T1, which was cut off"]
    assert "+half" in diff_of(lifecycle.rename(loop, "new"), 1)


def test_only_the_workspaces_of_loops_that_are_gone_are_leftovers(tmp_path):
    gone, kept = (finished(tmp_path / name)[1] for name in ("gone", "kept"))
    shutil.rmtree(gone.root)
    write(kept.cache.parent, {"0123abcd/new": "x", "shared/old": "x"})
    os.utime(kept.cache.parent / "shared", (0, 0))
    assert lifecycle.clean_leftovers() > 0
    assert set(os.listdir(kept.cache.parent)) == {kept.id, "0123abcd", "shared"}


def test_bash_completes_commands_and_loop_names(tmp_path):
    need("bash")
    project = Project(tmp_path, {".ralph/billing/loop.toml": "", ".ralph/docs/loop.toml": ""})
    script = """
        eval "$(ralph completion bash)"
        function=$(complete -p ralph | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        tab() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
                $function ralph; echo "${COMPREPLY[*]}"; }
        tab ralph mer; tab ralph merge b; tab ralph undo d
    """
    done = subprocess.run(
        ["bash", "-c", script], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert done.stdout.split("\n") == ["merge", "billing", "docs", ""], done.stderr


def test_open_tasks_and_hidden_tests_that_git_lacks_are_not_dropped_unasked(tmp_path):
    project = Project(tmp_path, {".gitignore": ".ralph/\n"})
    init_loop(loop := Loop(project.root, "default"))
    assert lifecycle.unmerged_work(loop) == []
    add_task(loop, "Mine")
    write(loop.folder, {"hidden/test_it.py": ""})
    with pytest.raises(lifecycle.UnmergedWork, match=r"hidden/test_it\.py.*tasks\.json"):
        lifecycle.remove(loop)
    finish_task(loop, "1")
    assert lifecycle.unmerged_work(loop) == [".ralph/default/hidden/test_it.py"]
    git(project.root, "add", "-f", ".ralph/default/hidden")
    assert lifecycle.unmerged_work(loop) == [".ralph/default/hidden/test_it.py"]
    git(project.root, "commit", "-qm", "Keep the tests")
    lifecycle.remove(loop)
    assert not loop.folder.exists()


def test_renaming_a_loop_keeps_every_path_into_its_folder_working(tmp_path):
    project, own = Project(tmp_path, {"a": ""}), ".ralph/default"
    settings = f"""
agent_cmd = "sh {own}/agent.sh"
learn = "propose"
learn_file = "{project.root}/{own}/RULES.md"
no_verify = true
notify_cmd = "true /elsewhere/{own}/tell.sh {own}-2/tell.sh"
"""
    files = {
        "loop.toml": settings,
        "tasks.json": plan("One", "Two"),
        "RULES.md": "Be brief.\n",
        "agent.sh": f'. ./{own}/work.sh; echo "<promise>DONE</promise>"\n',
        "work.sh": WORK,
    }
    write(project.root / own, files)
    flags = ("--sandbox", "none", "--once")
    project.ralph("run", *flags, "--confirm", "--reviewer-cmd", f"sh {own}/agent.sh", expect=3)
    new = lifecycle.rename(Loop(project.root, "default"), "billing")
    assert last_flags(new, Journal(new).state)["reviewer_cmd"] == "sh .ralph/billing/agent.sh"
    project.ralph("approve", expect=0)
    project.ralph("run", *flags, expect=0)
    assert project.landed("T2.txt", "ralph/billing") == "T2"
    assert f"/elsewhere/{own}/tell.sh {own}-2/tell.sh" in new.settings_file.read_text()


@pytest.mark.parametrize("name", ["d", "a-longer-name"], ids=["deep", "past the longest path"])
def test_a_very_deep_tree_stops_neither_a_run_nor_its_cleaning(tmp_path, name):
    need("bwrap")
    dig = f"import os\nfor _ in range(1200): os.mkdir('{name}'); os.chdir('{name}')"
    project = Project(tmp_path, {"tasks.json": plan("One", "Two"), ".gitignore": "out\n"})
    digs = f'mkdir -p out; cd out; python3 -c "{dig}"; cd /tmp; python3 -c "{dig}"; true'
    agent = f"{WORK}; ({digs}) 2>/dev/null; {DONE}"
    project.ralph("run", "--agent-cmd", agent, "--verify", digs, expect=0)
    project.ralph("clean", expect=0)
    assert not Loop(project.root, "default").cache.exists()
