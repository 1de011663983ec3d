"""From an idea in an empty folder to a merge, in Chromium, with no terminal and no JSON edited."""

import re
from pathlib import Path

from playwright.sync_api import expect

from support.apps import add_loop, button
from support.loops import DONE
from support.parts import commit, git, until, write
from support.planners import answer, task

GREET = task("N1", "Greet by name", description="In <b>greet.sh</b>", check="sh greet.sh Ann")
AGENT = f"""
case $RALPH_ROLE.$N in
  plan.1) echo Reading the folder; until [ -e $T/go ]; do sleep 0.1; done; cat $T/first;;
  plan.*) cat $T/second;;
  *) if grep -q 'Say it louder' $T/builder.prompt.$N; then
       echo 'echo "HELLO $1"' > greet.sh; {DONE}
     elif grep -q 'Answer: English' $T/builder.prompt.$N; then
       echo 'echo "Hello $1"' > greet.sh; {DONE}
     else echo '<promise>DECIDE:Which language?</promise>'; fi;;
esac
"""


def test_an_idea_in_an_empty_folder_ends_as_a_merged_branch(page, app, project):
    gates = ["test ! -e broken"]
    write(project.scratch, {"first": answer(GREET, task("N2", "Wave", "N1"), gates=gates)})
    write(project.scratch, {"second": answer(GREET, task("N2", "Bow", "N1"), gates=gates)})
    project.program("builder", AGENT)
    settings = {"settings.toml": 'sandbox = "none"'}  # so that the script can reach $T
    write(Path(project.env["RALPH_HOME"]), settings)
    (project.home / "code").mkdir()
    root = project.home / "code/greeter"

    page.goto(app.address)
    button(page, "Create a loop").click()
    expect(page.get_by_label("What should be built?")).to_be_focused()
    page.keyboard.type("A greeter for guests")
    button(page, "Browse").click()
    for name in (re.compile("^Up to"), "home", "code"):
        page.get_by_label("Folders").get_by_role("button", name=name).click()
    expect(page.get_by_label("New folder")).to_have_attribute("placeholder", re.compile("in code"))
    page.get_by_label("New folder").press_sequentially("greeter")
    expect(page.get_by_role("dialog")).to_contain_text("A new folder")
    page.get_by_label("Agent").select_option(label="A command of your own")
    page.get_by_label("Command", exact=True).fill("builder")
    button(page, "Plan it").click()

    progress = page.get_by_label("The planner's progress")
    expect(progress).to_contain_text("Reading the folder")
    page.reload()
    expect(progress).to_contain_text("Reading the folder")
    (project.scratch / "go").touch()
    proposed = page.get_by_label("Proposed tasks")
    expect(proposed).to_contain_text("In <b>greet.sh</b>")
    expect(page.get_by_label("Loops", exact=True)).to_contain_text("Needs you")
    button(page, "Edit N1").click()
    page.get_by_label("Acceptance criteria").fill("")
    button(page, "Save task").click()
    expect(page.get_by_role("dialog")).to_contain_text("N1 has no acceptance criteria")
    page.get_by_label("Acceptance criteria").fill("Ann is greeted")
    button(page, "Save task").click()
    expect(proposed).to_contain_text("Ann is greeted")
    page.get_by_label("What the planner should change").fill("No waving")
    button(page, "Revise").click()
    expect(proposed).to_contain_text("Bow")
    assert all(text in project.prompt(2, "builder") for text in ("No waving", "Ann is greeted"))
    button(page, "Leave out N2").click()
    button(page, "Leave out").click()
    expect(proposed).not_to_contain_text("Bow")
    button(page, "Accept").click()

    expect(page.get_by_label("Set-up", exact=True)).to_contain_text("Ready to run")
    tasks = page.get_by_role("list", name="Tasks")
    expect(tasks.get_by_role("listitem")).to_have_text([re.compile("Greet by name.*Next")])
    button(page, "Run it").click()
    question = page.get_by_role("form", name=re.compile("^Question"))
    expect(question).to_contain_text("Which language?")
    expect(button(page, "Run")).to_be_visible()
    question.get_by_role("textbox").fill("English")
    button(question, "Answer").click()
    heading = page.locator(".heading")
    expect(heading).to_contain_text("Ready. 1 task is open")
    button(page, "Run").click()
    expect(heading).to_contain_text("Complete.")
    expect(tasks).to_contain_text("tested")

    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.locator(".comparison")).to_contain_text("Hello $1")
    page.locator(".cm-lineNumbers .cm-gutterElement:visible", has_text="1").last.click()
    page.get_by_label("Comment on line 1").fill("Say it louder")
    button(page, "Add comment").click()
    button(page, "Request changes").click()
    button(page.get_by_role("dialog"), "Request changes").click()
    expect(page.locator(".comparison")).to_contain_text("HELLO $1")
    expect(heading).to_contain_text("Complete.")
    button(page, "Merge").click()
    button(page.get_by_role("dialog"), "Merge").click()
    expect(page.get_by_label("Merging: the result")).to_contain_text("(1 file)")
    assert git(root, "show", "HEAD:greet.sh") == 'echo "HELLO $1"'
    assert (root / "greet.sh").exists()


def test_a_finding_is_fixed_with_its_button(page, app, project):
    commit(project.root, {".gitignore": ".env\n"})
    write(project.root, {".env": "MODE=test\n"})
    loop = add_loop(project, "shop", gate="cat .env")
    page.goto(app.address)
    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Check the set-up").click()
    findings = page.get_by_label("Set-up", exact=True)
    button(findings, 'Set copy = [".env"]').click()
    until(lambda: 'copy = [".env"]' in loop.settings_file.read_text(), "the fix is saved")
    expect(findings.locator("details")).to_contain_text("green")
    assert "--" not in findings.text_content()
    route = f"/api/loops/{loop.id}/checkup/fix"
    assert app.client.post(route, json={"fix": 'env = ["HOME"]'}).status_code == 412
