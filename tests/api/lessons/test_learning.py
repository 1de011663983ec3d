"""`--learn`: lessons from rejections, and a person's say in them."""

import json

from ralph import prompts
from support.loops import DONE, Project, plan
from support.parts import write
from support.terminal import in_terminal

GATE = "! grep -r TODO --include='*.txt' ."
SLIPS_ONCE = f'if [ "$N" = 1 ]; then echo TODO; else echo fine; fi > work.txt; {DONE}'
LESSON = "Leave no TODO in a text file."
PROMPT = ".ralph/default/PROMPT.md"


def teaching(tmp_path, script="", files=(), answer=None):
    project = Project(tmp_path, {"tasks.json": plan("Write it"), **dict(files)})
    answer = answer or json.dumps({"add": [LESSON]})
    (tmp_path / "answer").write_text(f"It slipped.\n<lessons>\n{answer}\n</lessons>\n")
    project.program("reader", f'{script}\ncat "$T/answer"')
    return project


def args(project, *flags, work=SLIPS_ONCE):
    only_for_lessons = "--reviewer-cmd", "reader", "--proof", "off"
    return project.run_args(work, *only_for_lessons, *flags, verify=GATE)


def test_lessons_wait_for_approval_and_keep_the_default_instructions(tmp_path):
    project = teaching(tmp_path)
    shown = project.ralph(*args(project, "--learn", "default"), expect=0).stdout
    assert f"+- {LESSON}" in shown
    assert "ralph approve --lessons" in shown.splitlines()[-1]
    assert "work.txt:TODO" in project.prompt(1, "reader")
    assert "iteration 2 put that right" in project.prompt(1, "reader")
    assert not (project.root / PROMPT).exists()
    assert "ralph approve --lessons" in project.ralph("status", expect=0).stdout

    assert f"+- {LESSON}" in project.ralph("approve", expect=0).stdout
    assert (project.root / PROMPT).read_text().startswith(prompts.text("instructions"))
    assert "No lessons wait" in project.ralph("approve", "--lessons", expect=64).stdout

    write(project.root, {"tasks.json": plan("Write more")})
    project.ralph(*args(project, "--learn", work=f"echo more > work.txt; {DONE}"), expect=0)
    assert LESSON in project.prompt(3)
    assert project.calls("reader") == 1


def test_apply_changes_a_skill_and_keeps_an_edit_made_meanwhile(tmp_path):
    skill = "skills/style/SKILL.md"
    edit = f'printf "Typed meanwhile.\\r\\n" >> "$T/repo/{skill}"; echo x > tasks.json'
    project = teaching(tmp_path, edit, {skill: b"\xef\xbb\xbf# Style\r\n"})
    project.ralph(*args(project, "--learn=apply", "--learn-file", skill, "--once"), expect=1)
    assert (project.root / skill).read_bytes().decode() == (
        "\ufeff# Style\r\nTyped meanwhile.\r\n\r\n"
        f"## Lessons from earlier runs\r\n\r\n- {LESSON}\r\n"
    )
    assert (project.root / "tasks.json").read_text() == plan("Write it")


def test_a_terminal_is_asked_at_once_and_may_decline(tmp_path):
    project = teaching(tmp_path, files={PROMPT: "Be brief.\n"})
    status, shown = in_terminal(project, args(project, "--learn"), "like this?", "n")
    assert (status, (project.root / PROMPT).read_text()) == (0, "Be brief.\n")
    assert "ralph approve --lessons" in shown.partition("like this?")[2]
    project.ralph("approve", "--lessons", "--reject", "No use", expect=0)
    project.ralph("approve", "--lessons", expect=64)


def test_an_answer_out_of_bounds_changes_neither_file_nor_outcome(tmp_path):
    project = teaching(tmp_path, answer=json.dumps({"add": ["word " * 100]}))
    shown = project.ralph(*args(project, "--learn=apply"), expect=0).stdout
    assert "Nothing was learned" in shown
    assert "over 300 characters" in project.prompt(2, "reader")
    assert not (project.root / PROMPT).exists()


def test_nothing_is_learned_beyond_a_ceiling(tmp_path):
    project = teaching(tmp_path)
    work = f"""echo '{{"cost_usd": 1}}' > "$RALPH_USAGE_FILE"; {SLIPS_ONCE}"""
    shown = project.ralph(*args(project, "--learn", "--max-cost", "1", work=work), expect=1).stdout
    assert "Nothing was learned. The cost ceiling" in shown
    assert project.calls("reader") == 0
