"""Making, running, watching and finding loops, in Chromium."""

import re
import tomllib

from playwright.sync_api import expect

from ralph.store.loops import add_to_index
from support.apps import add_loop, button
from support.loops import DONE, Project
from support.parts import commit, until

SPEND = """echo '{"cost_usd": 1.5}' > "$RALPH_USAGE_FILE"; """


def command(page, text):
    page.keyboard.press("Control+k")
    page.get_by_role("combobox", name="Command").fill(text)
    page.keyboard.press("Enter")


def test_one_click_runs_the_example_with_no_agent_or_key(page, app):
    page.goto(app.address)
    button(page, "Run the example").click()
    expect(page.locator(".heading")).to_contain_text("Complete.", timeout=90_000)
    expect(page.get_by_label("Iterations", exact=True)).to_contain_text("Rejected")
    expect(page.get_by_label("Log lines")).to_contain_text("Complete.")
    expect(page.get_by_role("img", name="Passing tests: from 2 to 4")).to_be_visible()


def test_a_loop_is_created_renamed_and_deleted(page, app, project):
    other = Project(project.scratch, {"README.md": ""}, "other")
    commit(other.root, {"test_a.py": "def test_a(): pass\n", "pytest.ini": "[pytest]\n"})
    page.goto(app.address)
    button(page, "Create a loop").click()
    page.get_by_label("A plan").check()
    page.get_by_label("Name", exact=True).fill("pay")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_contain_text("Press Esc again")
    page.get_by_label("Folder").fill(str(project.home))
    expect(page.get_by_role("dialog")).to_contain_text("git repository")
    page.get_by_label("Folder").fill(str(other.root))
    page.get_by_text("Gates and limits").click()
    expect(page.get_by_role("checkbox", name="pytest")).to_be_checked()
    page.get_by_label("Agent").select_option("codex")
    page.get_by_label("More gates").fill("make lint")
    page.get_by_label("Iterations").fill("7")
    page.get_by_label("Time").fill("soon")
    button(page, "Create loop").click()
    expect(page.get_by_role("alert")).to_contain_text("not a duration")
    page.get_by_label("Time").fill("2h")
    button(page, "Create loop").click()
    expect(page.get_by_role("heading", name="pay")).to_be_visible()
    settings = tomllib.loads((other.root / ".ralph/pay/loop.toml").read_text())
    assert (settings["agent"], settings["limits"]["iterations"]) == ("codex", 7)
    assert [gate["run"] for gate in settings["gates"]] == ["python -m pytest", "make lint"]

    expect(button(page, "Check again")).to_be_visible()
    page.get_by_role("link", name="Files").click()
    page.locator(".cm-content").fill("unsaved")
    command(page, "rename loop")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.type("billing")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="billing")).to_be_visible()
    expect(page.locator(".cm-content")).to_have_text("unsaved")
    assert project.json("status", "billing")["status"] == "idle"

    command(page, "remove")
    expect(page.get_by_role("dialog")).to_contain_text("unsaved text for tasks.json")
    page.get_by_role("checkbox").check()
    button(page, "Delete").click()
    expect(page.get_by_text("Start your first loop")).to_be_visible()
    assert not (other.root / ".ralph/billing").exists()


def test_the_app_and_the_command_line_control_each_others_runs(page, app, project):
    loop = add_loop(project, "shop", SPEND + "echo '<b>Reading</b> cart.py'; exec sleep 200")
    heading = page.locator(".heading")
    page.goto(app.address)
    expect(heading).to_contain_text("Idle")
    project.ralph("run", "--detach", "--max-cost", 4, expect=0)
    expect(button(page, "1 running")).to_be_visible()
    expect(heading).to_contain_text(re.compile("T1 First.*Active"))
    expect(heading).to_contain_text("$1.50 of $4.00")
    button(page, "Show the log").click()
    expect(page.get_by_label("Log lines")).to_contain_text("<b>Reading</b> cart.py")
    button(page, "Steer").click()
    page.get_by_label("Note").fill("Use the helper")
    button(page, "Send").click()
    button(page, "Stop").click()
    expect(button(page, "1 to review")).to_be_visible()
    button(page, "Mark reviewed").click()
    expect(button(page, "0 to review")).to_be_visible()
    expect(heading.locator(".badge.is-idle")).to_have_text("Stopped")

    button(page, "Run").click()
    expect(page.get_by_role("dialog")).to_contain_text("--max-cost 4")
    button(page.get_by_role("dialog"), "Run").click()
    expect(page.get_by_label("Log lines")).to_contain_text("run 2")
    expect(page.get_by_label("Log lines")).not_to_contain_text("run 1")
    expect(heading).to_contain_text("$1.50 of $4.00")
    assert "Use the helper" in project.prompt(2, "agent-shop")
    app.end()
    assert loop.running()
    assert "has stopped" in project.ralph("stop", expect=0).stdout


def test_a_long_log_keeps_few_rows_and_resumes_after_a_dropped_connection(page, app, project):
    loop = add_loop(project, "shop", "exec sleep 200", gate="echo the gate says no; false")
    page.goto(app.address)
    button(page, "Run").click()
    lines, drawer = page.get_by_label("Log lines"), page.get_by_label("Log", exact=True)
    expect(lines).to_contain_text("Iteration 1")
    with loop.log_file(1).open("a") as log:
        log.writelines(f"  | step {n}.\n" for n in range(100_000))
    expect(lines).to_contain_text("step 99999.")
    assert page.locator(".logline").count() < 200
    lines.evaluate("box => box.scrollTop = box.scrollHeight / 2")
    expect(lines).to_contain_text("step 50000.")

    page.context.set_offline(True)
    page.evaluate("stop()")  # ends the streams that are open
    expect(page.get_by_role("alert")).to_contain_text("Reconnecting")
    with loop.log_file(1).open("a") as log:
        log.write("  | step after.\n")
    page.context.set_offline(False)
    total = len(loop.log_file(1).read_text().splitlines())
    expect(drawer).to_contain_text(f"{total:,} lines")
    expect(lines).to_contain_text("step 50000.")
    button(page, "Follow").click()
    expect(lines).to_contain_text("step after.")
    page.get_by_label("Filter the log").fill("GATE SAYS NO")
    expect(page.locator(".logline").last).to_have_text("the gate says no")


def test_keys_themes_panels_addresses_and_a_narrow_window(page, app, project):
    add_loop(project, "alpha")
    beta = add_loop(Project(project.scratch, {"a": ""}, "second"), "beta")
    add_to_index(beta)
    page.goto(app.address)
    expect(button(page, "2 loops")).to_be_visible()
    expect(page.get_by_role("heading", name="alpha")).to_be_visible()
    assert app.token not in page.url
    page.keyboard.press("j")
    page.keyboard.press("2")
    expect(page).to_have_url(f"{app.origin}/#/loops/{beta.id}/tasks")
    command(page, "alpha")
    expect(page.get_by_role("heading", name="alpha")).to_be_visible()
    page.keyboard.press("1")
    expect(page.locator(".cm-content")).to_be_visible()
    page.keyboard.press("e")
    page.keyboard.type("n")
    page.keyboard.press("Escape")
    expect(page.get_by_text("Unsaved", exact=False).last).to_be_visible()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Command palette")
    page.keyboard.press("Escape")

    loops, files = (page.get_by_role("navigation", name=name) for name in ("Loops", "Files"))
    before = loops.bounding_box()["width"], files.bounding_box()["width"]
    page.get_by_label("Width of the loops panel").press("ArrowRight")
    edge = page.get_by_label("Width of the files panel").bounding_box()
    page.mouse.move(edge["x"], 400)
    page.mouse.down()
    page.mouse.move(edge["x"] + 60, 400)
    page.mouse.up()
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    command(page, "theme")
    until(lambda: page.evaluate(background) != light, "it is dark")
    page.reload()
    after = loops.bounding_box()["width"], files.bounding_box()["width"]
    assert after == (before[0] + 16, before[1] + 60)
    assert page.evaluate(background) != light

    page.set_viewport_size({"width": 390, "height": 760})
    expect(loops).to_be_hidden()
    button(page, "Show the loops").click()
    loops.get_by_role("link", name="beta").click()
    for name in ("Run", "Save", "Command palette"):
        expect(button(page, name)).to_be_in_viewport(ratio=1)
    page.goto(f"{app.origin}/#/loops/gone")
    expect(page.get_by_text("No such loop")).to_be_visible()


def test_stopping_after_this_iteration_lets_it_land_and_starts_no_other(page, app, project):
    go = project.scratch / "go"
    script = f"echo waiting; until [ -e {go} ]; do sleep 0.1; done; touch file$N; {DONE}"
    loop = add_loop(project, "shop", script, ["First", "Second"])
    page.goto(app.address)
    button(page, "Run").click()
    expect(page.get_by_label("Log lines")).to_contain_text("waiting")
    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Stop after this iteration").click()
    expect(page.get_by_role("status")).to_contain_text("will stop after this iteration")
    page.reload()
    expect(page.get_by_label("Loops", exact=True)).to_contain_text("Stopping")
    button(page, "Keep running").click()
    expect(page.get_by_label("Loops", exact=True)).to_contain_text("Running")
    assert not app.status(loop)["stopping"]
    command(page, "stop after")
    expect(button(page, "Keep running")).to_be_visible()
    go.touch()
    expect(button(page, "1 to review")).to_be_visible()
    assert [task["status"] for task in app.status(loop)["tasks"]] == ["done", "open"]


def test_one_escape_does_not_drop_a_note_being_written(page, app, project):
    add_loop(project, "shop")
    page.goto(app.address)
    button(page, "Steer").click()
    page.get_by_label("Note").fill("A long thought")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_contain_text("Press Esc again")
    expect(page.get_by_label("Note")).to_have_value("A long thought")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    button(page, "Steer").click()
    expect(page.get_by_label("Note")).to_have_value("")


def test_the_sidebar_tells_endings_and_repositories_apart_and_keeps_up(page, app, project):
    scripts = {"asks": "echo '<promise>DECIDE:Use --review?</promise>'", "fails": "exit 1"}
    scripts |= {"idles": "true", "works": f"touch a; {DONE}"}
    made = [add_loop(project, name, script) for name, script in scripts.items()]
    (project.scratch / "fork").mkdir()
    add_to_index(add_loop(Project(project.scratch / "fork", {"a": ""}), "twin"))
    for loop in made:
        app.client.post(f"/api/loops/{loop.id}/run").raise_for_status()
    page.goto(f"{app.address}#/loops/{made[0].id}/tasks")
    badges = page.locator(".sidebar .badge")
    expect(badges).to_have_text(["Idle", "Needs you", "Failed", "Stalled", "Complete"])
    assert len(set(badges.evaluate_all("all => all.map(b => getComputedStyle(b).color)"))) == 5
    expect(page.locator(".sidebar h2")).to_have_text(["fork/repo", f"{project.scratch.name}/repo"])
    expect(page.locator(".heading")).to_contain_text("asks: Use --review?")

    command(page, "complete")
    expect(page.get_by_role("heading", name="works")).to_be_visible()
    button(page, "Reopen T1").click()
    expect(badges.last).to_have_text("Ready")
    expect(page.locator(".heading")).not_to_contain_text("Complete")
