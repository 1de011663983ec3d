"""The Tasks view: what it shows, and changing a plan of any format there."""

import re

from playwright.sync_api import expect

from ralph.api.app.overview import WatchedLoop
from ralph.api.app.task_board import board_of
from ralph.core import events as e
from ralph.core.proof import CriterionAnswer, Proof
from ralph.store.journal import Journal
from support.apps import add_loop, button
from support.loops import plan
from support.parts import write

CHECKLIST = "# Shop\r\n\r\n- [ ] Pay\r\n- [ ] Ship\r\n- [ ] Refund\r\n"


def with_plan(project, name, text):
    loop = add_loop(project, "shop")
    settings = loop.settings_file.read_text().replace("tasks.json", name)
    write(loop.folder, {"tasks.json": None, "loop.toml": settings})
    write(loop.folder, {name: text.encode()})
    return loop


def test_a_checklist_is_edited_reordered_skipped_and_emptied(page, app, project):
    loop = with_plan(project, "plan.md", CHECKLIST)
    file, titles = loop.folder / "plan.md", page.locator(".task .title")
    page.goto(app.address)

    def item(title):
        return page.locator(".tasks > li").filter(has_text=title)

    expect(item("Pay")).to_contain_text("Next")
    button(page, "Show details").click()
    button(item("Refund"), "Move to the front").click()
    expect(titles).to_have_text(["Refund", "Pay", "Ship"])
    expect(item("Refund")).to_contain_text("Next")
    button(item("Refund"), "Skip").click()
    expect(item("Pay")).to_contain_text("Next")
    button(page, "Reopen 1").click()
    expect(item("Refund")).to_contain_text("Next")

    button(item("Pay"), "Edit").click()
    expect(page.get_by_role("dialog")).to_contain_text("This plan has no dependencies")
    page.get_by_label("Title").fill("Pay <i>now</i>")
    page.get_by_label("Acceptance criteria").fill("By card")
    button(page, "Save task").click()
    expect(item("Pay <i>now</i>").locator(".criterion")).to_have_text("By card")
    button(item("Pay"), "Move down").click()
    expect(titles).to_have_text(["Refund", "Ship", "Pay <i>now</i>"])
    assert not re.search(rb"(?<!\r)\n", file.read_bytes())

    # Here an id is only a position, so by now it may be another task's.
    button(item("Refund"), "Remove").click()
    file.write_bytes(file.read_bytes().replace(b"- [ ] Refund", b"- [ ] New\r\n- [ ] Refund"))
    button(page.get_by_role("dialog"), "Remove").click()
    expect(page.get_by_role("dialog")).to_contain_text("has changed since it was shown")
    button(page, "Cancel").click()
    button(item("Refund"), "Remove").click()
    button(page.get_by_role("dialog"), "Remove").click()
    expect(titles).to_have_text(["New", "Ship", "Pay <i>now</i>"])

    refused = app.client.post(
        f"/api/loops/{loop.id}/tasks", json={"title": "A", "depends_on": ["1"]}
    )
    assert "Leave Depends on empty" in refused.json()["detail"]
    file.write_text("")
    expect(page.get_by_text("The plan has no tasks yet")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    button(page, "Add task").click()
    page.get_by_label("Title").fill("Begin again")
    page.keyboard.press("Enter")
    expect(titles).to_have_text(["Begin again"])


def test_each_criterion_says_what_backs_it(project):
    criteria = {"acceptance_criteria": ["By card", "By cash", "By cheque"]}
    done = {**criteria, "status": "done"}
    rows = [{"title": "Pay", **done}, {"title": "Ship", **done}, {"title": "Old", **done}]
    loop = with_plan(project, "plan.json", plan(*rows, {"title": "Refund", **criteria}))
    answers = (
        CriterionAnswer("By card", True, "paid $5 in a test"),
        CriterionAnswer("By cheque", True, "it needs a bank", checked=False),
    )
    reviewed = Proof("reviewed", criteria=answers, acceptance_tests={"By cash": "test_cash"})
    Journal(loop).record(
        e.TaskDone(e.TaskRef("T1", "Pay"), "", backing=reviewed),
        e.TaskDone(e.TaskRef("T2", "Ship"), "", backing=Proof("claimed")),
    )
    board = board_of(WatchedLoop(loop))
    assert board.next == "T4"
    assert [one.proof and one.proof.level for one in board.tasks] == [
        *("reviewed", "claimed", None, None)
    ]
    assert [one.criteria[0].backing for one in board.tasks] == [
        *("Met: paid $5 in a test", "Only the agent's word", "Nothing recorded", "")
    ]
    assert [one.met for one in board.tasks[0].criteria] == [True, None, None]
    assert "test_cash" in board.tasks[0].criteria[1].backing
