import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.api.app.file_problems import problems_in
from ralph.api.app.iterations import details_of, log_after
from ralph.api.app.loop_files import Conflict, LoopFiles, NotFound
from ralph.api.app.overview import Overview, WatchedLoop, alerts
from ralph.core.state import State
from ralph.errors import BadInput
from support.apps import add_loop
from support.loops import plan
from support.parts import write

PRD = json.dumps({"userStories": [{"id": "US-1", "title": "Pay", "passes": False}]}, indent=2)

AFTER_T2, AFTER_T3 = ({"title": f"After {id}", "depends_on": [id]} for id in ("T2", "T3"))


@pytest.fixture
def files(project):
    return LoopFiles(add_loop(project, "shop"), State())


@pytest.mark.parametrize("text", [PRD, PRD[:-9]])
def test_a_plan_elsewhere_in_the_checkout_is_listed_even_when_it_is_broken(files, text):
    loop = files.loop
    write(loop.root, {"docs/prd.json": text, "docs/progress.txt": "notes", "docs/other.md": ""})
    write(loop.folder, {"loop.toml": 'tasks = "docs/prd.json"', "tasks.json": None})
    files = LoopFiles(loop, State())
    roles = {entry.path: entry.role for entry in files.entries()}
    memory = {"/docs/progress.txt": "memory"} if text == PRD else {}
    assert roles == {"loop.toml": "settings", "/docs/prd.json": "plan", **memory}
    files.save("/docs/prd.json", PRD + "\n", files.read("/docs/prd.json").version)
    assert (loop.root / "docs/prd.json").read_text() == PRD + "\n"


def test_a_plan_outside_the_checkout_is_not_served(files, project):
    write(project.scratch, {"prd.json": PRD})
    write(files.loop.folder, {"loop.toml": f'tasks = "{project.scratch}/prd.json"'})
    entries = LoopFiles(files.loop, State()).entries()
    assert [entry.path for entry in entries] == ["loop.toml", "tasks.json"]


def test_no_name_leads_out_of_the_loops_folder(files):
    (files.folder / "up").symlink_to(files.loop.root)

    @given(st.lists(st.sampled_from(["..", ".", "", "up", "history", "a"]) | st.text(max_size=3)))
    def holds(parts):
        try:
            path = files.locate("/".join(parts)).resolve()
        except NotFound:
            return
        assert files.folder in path.parents
        assert not path.is_relative_to(files.loop.history)

    holds()


@pytest.mark.parametrize(
    ("bom", "codec"),
    [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (b"", "cp1252")],
)
def test_a_save_keeps_the_files_encoding_and_line_endings(files, bom, codec):
    write(files.folder, {"PRD.md": bom + "café\r\n".encode(codec)})
    read = files.read("PRD.md")
    assert read.text == "café\n"
    files.save("PRD.md", "café\nthé\n", read.version)
    assert (files.folder / "PRD.md").read_bytes() == bom + "café\r\nthé\r\n".encode(codec)


def test_nothing_replaces_a_file_that_the_writer_has_not_seen(files):
    version = files.save("a.md", "one\n", None).version
    write(files.folder, {"a.md": "two\n", "b.md": "b"})
    for change in (
        lambda: files.save("a.md", "mine\n", version),
        lambda: files.save("a.md", "mine\n", None),
        lambda: files.upload("a.md", b"mine"),
        lambda: files.rename("b.md", "a.md"),
    ):
        with pytest.raises(Conflict):
            change()
    merged = files.merge("a.md", "one\n", "mine\n")
    assert not merged.clean
    assert merged.text == "<<<<<<< yours\nmine\n=======\ntwo\n>>>>>>> on disk\n"
    assert files.read("a.md").text == "two\n"
    for name in ("loop.toml", "tasks.json"):
        with pytest.raises(BadInput, match="can't do without"):
            files.delete(name)


@pytest.mark.parametrize(
    ("name", "text", "on", "says"),
    [
        ("loop.toml", 'agent = "a"\n\n[limits]\niteratons = 3\n', "iteratons", "iterations?"),
        ("loop.toml", 'model = "m"\nagent = a\n', "agent", "not valid TOML"),
        ("tasks.json", plan("A", "B").replace('"B"', "Bee"), "Bee", "not valid JSON"),
        ("tasks.json", plan("A", {"title": "B", "depends_on": ["T9"]}), "T9", "not in the plan"),
        ("tasks.json", plan("A", {"title": "B", "chek": "true"}), "chek", "chek"),
        ("tasks.json", plan("A", {"title": "B", "priority": "x"}), "priority", "priority"),
        ("loop.toml", 'model = "m"\ntasks = "task.json"\n', "task.json", "there is no task.json"),
        ("loop.toml", 'no_verify = true\nagent = "cluade"\n', "cluade", "cluade"),
        ("loop.toml", 'no_verify = true\nfallback = ["codx:o3"]\n', "codx", "codx"),
        ("loop.toml", 'no_verify = true\nallow = ["a b"]\n', "allow", "HOST"),
        ("loop.toml", "\n", "", "is empty"),
        ("tasks.json", plan("A", AFTER_T3, AFTER_T2), '  "T3"', "cycle"),
        ("tasks.json", plan("A", {"title": "B", "kind": "verifier"}), "kind", "verifier"),
        ("tasks.json", plan("A", {"title": "B", "agent": "cluade"}), "agent", "cluade"),
        ("data.json", '{\n"a": 1,\n"b" 2}', '"b"', "Expecting"),
    ],
)
def test_a_fault_is_placed_on_its_line(files, name, text, on, says):
    [problem] = problems_in(files, name, text)
    assert on in text.splitlines()[problem.line - 1]
    assert says in problem.message
    assert str(files.loop.root) not in problem.message
    assert "--" not in problem.message


@pytest.mark.parametrize(
    ("label", "says"),
    [
        ("Max attempts: lots", "whole number"),
        ("**Max cost:** cheap", "amount"),
        ("Kind: verifier", "nothing to run"),
    ],
)
def test_a_bad_setting_of_a_markdown_task_is_placed_on_its_line(files, label, says):
    text = "- [ ] Verify 2 things\n  - Kind: verifier\n  - Check command: `true`\n- [ ] B\n"
    write(files.folder, {"plan.md": text, "loop.toml": 'tasks = "plan.md"'})
    files = LoopFiles(files.loop, State())
    assert problems_in(files, "plan.md", text) == []
    [problem] = problems_in(files, "plan.md", f"{text}  - {label}\n")
    assert (problem.line, says in problem.message) == (5, True)


def test_text_that_windows_1252_cannot_hold_keeps_the_line_endings(files):
    write(files.folder, {"PRD.md": "café\r\n".encode("cp1252")})
    files.save("PRD.md", "café\n→\n", files.read("PRD.md").version)
    assert (files.folder / "PRD.md").read_bytes() == "café\r\n→\r\n".encode()


def test_edits_of_neighbouring_lines_merge(files):
    base = "- [ ] Pay\n- [ ] Ship\n"
    write(files.folder, {"a.md": "- [x] Pay\n- [ ] Ship\n"})
    for mine in ("- [ ] Ship fast\n", "- [ ] Pack\n- [ ] Ship\n", ""):
        merged = files.merge("a.md", base, f"- [ ] Pay\n{mine}")
        assert (merged.clean, merged.text) == (True, f"- [x] Pay\n{mine}")
    assert not files.merge("a.md", base, "- [ ] Pay now\n- [ ] Ship\n").clean


def test_names_with_any_space_are_taken_and_no_folder_is_left_unseen(files):
    files.upload(shot := "a/b/Screenshot 4.45.12\u202fPM.png", b"")
    assert shot in [entry.path for entry in files.entries()]
    files.rename(shot, "a/c.png")
    assert not (files.folder / "a/b").exists()
    files.delete("a/c.png")
    assert not (files.folder / "a").exists()
    for name, says in [("notes/", "would be a folder"), ("a\u202egnp.sh", "control character")]:
        with pytest.raises(NotFound, match=says):
            files.save(name, "", None)


def test_a_loop_is_followed_through_a_run_a_damaged_journal_and_a_fresh_start(project):
    loop = add_loop(project, "shop", "echo '<promise>DECIDE:Red or blue?</promise>'")
    overview = Overview(project.root)
    before = overview.loops()
    project.ralph("run", expect=3)
    after = overview.loops(fresh=True)
    assert [text for _, text in alerts(before, after)] == ["T1: Red or blue?"]
    assert alerts(after, after) == []

    whole = log_after(overview.watched(loop.id), "")
    with loop.log_file(1).open("a") as log:
        log.write("whole\nhal")
    more = log_after(overview.watched(loop.id), whole.place)
    assert (whole.fresh, more.fresh, more.text) == (True, False, "whole\n")

    loop.journal_file.write_text("")
    assert overview.loops(fresh=True)[0].status == "idle"
    assert overview.loops(fresh=True)[0].problem is None
    loop.journal_file.write_text('{"version": 99}\n')
    assert "later Ralph" in overview.loops(fresh=True)[0].problem


def test_the_agent_is_told_of_an_added_file_and_a_red_check_is_not_called_green(project):
    task = {"title": "Pay", "check": "test -f paid"}
    loop = add_loop(project, "shop", "cp .ralph/shop/design/mock.png seen", [task])
    LoopFiles(loop, State()).upload("design/mock.png", b"a picture")
    project.ralph("run", "--once")
    assert "`.ralph/shop/design/mock.png`: added for you" in project.prompt(1, "agent-shop")
    assert project.landed("seen", "ralph/shop") == "a picture"
    assert "check is still red" in details_of(WatchedLoop(loop), 1).iteration.reason
