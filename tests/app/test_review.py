"""Tasks, the timeline, the inbox, undo and merge, in Chromium."""

import subprocess

from playwright.sync_api import expect

from ralph.core import events as e
from ralph.core.results import GateSummary
from ralph.store.journal import Journal
from ralph.system.git import git
from support.apps import add_loop, button, png
from support.loops import DONE
from support.parts import commit, until, write


def test_work_is_looked_through_partly_undone_and_merged(page, app, project):
    write(project.scratch, {"shot.png": png(5)})
    script = """echo '{"cost_usd": 0.25}' > "$RALPH_USAGE_FILE"; echo "made $N" > file$N; """
    loop = add_loop(
        project,
        "shop",
        script + DONE,
        [{"title": "Pay", "depends_on": []}, {"title": "Ship", "depends_on": ["T1"]}],
        gate=f"cp {project.scratch}/shot.png .; echo all well",
        more='artifacts = ["shot.png"]\n',
    )
    page.goto(f"{app.address}#/loops/{loop.id}/tasks")
    ship = page.get_by_role("listitem").filter(has_text="Ship")
    expect(ship).to_contain_text("waits for T1")
    assert app.run(loop)["outcome"] == "complete"
    expect(ship).to_contain_text("Done")

    page.get_by_role("link", name="Timeline").click()
    expect(page.get_by_role("img", name="Spend: from $0.00 to $0.50")).to_be_visible()
    page.get_by_role("link", name="#1").click()
    first = page.get_by_role("article", name="Iteration 1")
    for text in ("Landed", "$0.25", "made 1"):
        expect(first).to_contain_text(text)
    expect(first.get_by_alt_text("After: shot.png")).to_have_js_property("naturalWidth", 5)
    first.get_by_text("prompt.md").click()
    expect(first.locator("pre")).to_have_text(project.prompt(1, "agent-shop"))

    page.get_by_role("link", name="Tasks").click()
    button(page, "Undo T2").click()
    button(page, "Undo").click()
    expect(ship).to_contain_text("Open")
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".turn .badge")).to_have_text(["Undo", "Undone", "Landed"])
    page.keyboard.press("Control+k")
    page.get_by_role("option", name="Delete loop").click()
    expect(page.get_by_role("dialog")).to_contain_text("branch ralph/shop")
    button(page, "Cancel").click()
    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.locator(".diff")).to_contain_text("file1")
    button(page, "Merge").click()
    button(page.get_by_role("dialog"), "Merge").click()
    expect(page.get_by_text("Nothing to merge")).to_be_visible()
    assert [file.name for file in project.root.glob("file*")] == ["file1"]


def test_one_inbox_takes_answers_unblocks_and_approvals(page, app, project):
    commit(project.root, {"rate": "10\n", "tests/rate.sh": "grep -qx 10 rate\n"})
    asks = add_loop(project, "asks", "echo '<promise>DECIDE:Red or <i>blue</i>?</promise>'")
    stuck = add_loop(project, "stuck", "echo '<promise>BLOCKED:No key</promise>'")
    edit = f"sed -i 's/[0-9][0-9]*/100/' rate tests/rate.sh; {DONE}"
    task = {"title": "Raise it", "acceptance_criteria": ["A hundred get in"]}
    gate = "sh tests/rate.sh && echo 1..1 && echo ok - rate"
    edits = add_loop(project, "edits", f"echo 'I raised it'; {edit}", [task], gate, "tap = true")
    page.goto(f"{app.address}#/inbox")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    for loop in (edits, asks, stuck):
        app.client.post(f"/api/loops/{loop.id}/run").raise_for_status()

    question = page.get_by_role("form", name="Question on T1 in asks")
    expect(question).to_contain_text("Red or <i>blue</i>?")
    until(lambda: not (asks.running() or stuck.running()), "both runs end")
    question.get_by_role("textbox").fill("Blue")
    button(question, "Answer").click()
    button(page.get_by_label("Ending of asks"), "Run").click()
    expect(question).to_be_visible()
    assert "Answer: Blue" in project.prompt(2, "agent-asks")

    button(page.get_by_role("form", name="Blocked on T1 in stuck"), "Mark done").click()
    button(page.get_by_label("Ending of stuck"), "Mark reviewed").click()
    expect(page.get_by_label("Ending of stuck")).to_have_count(0)
    assert app.status(stuck)["tasks"][0]["status"] == "done"

    held = page.get_by_role("form", name="Approval on T1 in edits")
    held.get_by_role("region", name="tests/rate.sh").scroll_into_view_if_needed()
    for text in ("grep -qx 100", "A hundred get in", "tests1 passed", "I raised it"):
        expect(held).to_contain_text(text)
    until(lambda: not edits.running(), "the run ends")
    held.get_by_label("Why it should").fill("Say why")
    button(held, "Send back").click()
    button(page.get_by_label("Ending of edits"), "Run").click()
    expect(held).to_be_visible()
    until(lambda: not edits.running(), "the second run ends")
    assert "sent back: Say why" in project.prompt(2, "agent-edits")
    button(held, "Approve").click()
    expect(page.get_by_role("status")).to_contain_text("T1 has landed")
    assert project.landed("rate", "ralph/edits") == "100"

    page.goto(f"{app.address}#/loops/{edits.id}/timeline/1")
    labels = page.locator(".turn .badge")
    expect(labels).to_have_text(["Landed", "Approval", "Approved", "Sent back", "Sent back"])
    expect(page.get_by_role("article", name="Iteration 1")).to_contain_text("Say why")
    page.goto(f"{app.address}#/loops/{asks.id}/timeline/1")
    expect(labels).to_have_text(["Question", "Asked", "Answer", "Question", "Asked"])
    for kind, text in ("Question", "Red or <i>blue</i>?"), ("Answer", "Blue"):
        expect(page.get_by_role("article", name=kind)).to_contain_text(text)


def test_a_double_click_approves_one_card_and_a_second_approval_lands_too(page, app, project):
    tests = {f"tests/{n}.sh": f"grep -qx old rate{n}\n" for n in "123"}
    commit(project.root, tests | {f"rate{n}": "old\n" for n in "123"})
    script = f"sed -i s/old/new/ rate$N tests/$N.sh; seq 90000 > a$N.txt; {DONE}"
    tasks = [{"title": title, "depends_on": []} for title in ("One", "Two", "Three")]
    wait = f"while [ -e {project.scratch}/hold ]; do sleep 0.1; done"
    loop = add_loop(project, "shop", script, tasks, gate=f"{wait}; cat tests/*.sh | sh -e")
    app.run(loop)
    hold = project.scratch / "hold"
    hold.touch()
    (loop.folder / "loop.toml").write_text(  # another command, so that no result is cached
        (loop.folder / "loop.toml").read_text().replace("0.1", "0.05")
    )
    page.goto(f"{app.address}#/inbox")
    first, second, third = (page.get_by_role("form", name=f"on T{n} in") for n in "123")
    expect(first.locator(".diff")).to_contain_text(["a1.txt", "rate1", "tests/1.sh"])
    button(first, "Approve").click()
    expect(first).to_have_count(0)
    # The second half of a double click, which falls on the card that took the first one's place.
    button(second, "Approve").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    button(third, "Approve").click()
    expect(third).to_contain_text("Waiting for its turn")
    hold.unlink()
    expect(page.get_by_role("status")).to_contain_text("T3 has landed")
    assert [task["status"] for task in app.status(loop)["tasks"]] == ["done", "parked", "done"]


def test_an_unsent_reply_stays_with_its_own_question(page, app, project):
    loop = add_loop(project, "shop", 'echo "<promise>DECIDE:Question $N?</promise>"')
    app.run(loop)
    page.goto(f"{app.address}#/inbox")
    page.get_by_label("Your answer").fill("About the first")
    page.reload()
    expect(page.get_by_label("Your answer")).to_have_value("About the first")
    project.ralph("answer", "shop", "Yes", expect=0)
    app.run(loop)
    expect(page.get_by_role("form")).to_contain_text("Question 2?")
    expect(page.get_by_label("Your answer")).to_have_value("")


def test_a_negative_metric_is_drawn_and_escape_leaves_the_logs_filter(page, app, project):
    loop = add_loop(project, "shop")
    job = e.RunSummary("shop", "ralph/shop", "0" * 40, None, None, "a", "none", (), {}, {})
    events = [e.RunStarted(1, False, job, {}, "ralph run")]
    for number, loss in enumerate((-30, -10, 5), 1):
        task, gates = e.TaskRef("T1", "First"), (GateSummary("score", True, metric=loss),)
        events += [
            e.IterationStarted(number, task, job.tip, "a"),
            e.IterationEnded(number, task, "landed", "better", gates=gates),
        ]
    Journal(loop).record(*events, e.RunEnded("ceiling", "Enough."))
    page.goto(f"{app.address}#/loops/{loop.id}/timeline")
    points = page.get_by_label("Metric: score").locator("polyline").get_attribute("points")
    first, second, third = (float(point.split(",")[1]) for point in points.split())
    assert 100 >= first > second > third >= 0

    button(page, "Show the log").click()
    page.get_by_label("Filter the log").fill("gate")
    page.keyboard.press("Escape")
    page.keyboard.press("l")
    expect(button(page, "Show the log")).to_be_visible()


def test_a_blocked_task_is_unblocked_and_a_done_one_reopened(page, app, project):
    script = (
        f"if [ $N = 1 ]; then echo '<promise>BLOCKED:No key</promise>'; else touch a; {DONE}; fi"
    )
    loop = add_loop(project, "shop", script)
    app.run(loop)
    page.goto(f"{app.address}#/loops/{loop.id}/tasks")
    task = page.get_by_role("list", name="Tasks")
    expect(task).to_contain_text("Parked")
    page.get_by_label("What has changed").fill("The key is in .env")
    page.reload()  # a reply that was begun outlasts the page
    button(page, "Unblock").click()
    expect(task).to_contain_text("Open")
    assert app.run(loop)["outcome"] == "complete"
    assert "The key is in .env" in project.prompt(2, "agent-shop")
    button(page, "Reopen T1").click()
    expect(button(page, "Mark T1 done")).to_be_visible()
    assert app.status(loop)["tasks"][0]["status"] == "open"


def merged_in_the_app(page, app, loop):
    assert app.run(loop)["outcome"] == "complete"
    page.goto(f"{app.address}#/loops/{loop.id}/review")
    button(page, "Merge").click()
    button(page.get_by_role("dialog"), "Merge").click()
    return page.get_by_label("Merging: the result")


def test_a_merge_gives_the_command_that_commits_a_plan_which_git_lacks(page, app, project):
    told = merged_in_the_app(page, app, add_loop(project, "shop", f"touch a; {DONE}"))
    subprocess.run(told.locator("code").inner_text(), shell=True, cwd=project.root, check=True)
    assert '"done"' in git(project.root, "show", "HEAD:.ralph/shop/tasks.json")


def test_a_merge_names_the_marks_that_it_held_back(page, app, project):
    gate = "! grep -s done .ralph/shop/tasks.json"
    loop = add_loop(project, "shop", f"touch a; {DONE}", gate=gate)
    commit(project.root, {})
    told = merged_in_the_app(page, app, loop)
    expect(told).to_contain_text("would get worse with them: .ralph/shop/tasks.json")


def test_deleting_asks_again_about_work_that_arrived_meanwhile(page, app, project):
    loop = add_loop(project, "shop", f"touch a; {DONE}")
    page.goto(f"{app.address}#/loops/{loop.id}/tasks")
    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Delete loop").click()
    agreed = page.get_by_role("checkbox")
    agreed.check()
    app.run(loop)
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("the unmerged branch ralph/shop")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was deleted")
    expect(agreed).not_to_be_checked()
    assert loop.folder.exists()
    agreed.check()
    button(page, "Delete").click()
    expect(page.get_by_text("Start your first loop")).to_be_visible()
    assert not loop.folder.exists()
