"""Long actions show, outlive the page, take turns, and are cancelled for real."""

import threading

import pytest
from playwright.sync_api import expect

from ralph.api.app.long_actions import LongActions
from ralph.errors import BadInput, CannotWork, Stopped
from support.apps import add_loop, button
from support.loops import DONE
from support.parts import commit, git, until


def test_a_merge_outlives_the_page_and_a_cancelled_one_merges_nothing(page, app, project):
    slow, began = project.scratch / "slow", project.scratch / "began"
    gate = f"while [ -e {slow} ]; do touch {began}; sleep 0.1; done"
    loop = add_loop(project, "shop", f"touch made; {DONE}", gate=gate)
    assert app.run(loop)["outcome"] == "complete"
    commit(project.root, {"other.txt": "so that the result is new to the gate"})
    head, merging = git(project.root, "rev-parse", "HEAD"), page.get_by_label("Merging", exact=True)
    slow.touch()

    def begin():
        began.unlink(missing_ok=True)
        button(page, "Merge").click()
        button(page.get_by_role("dialog"), "Merge").click()
        expect(merging).to_be_visible()
        until(began.exists, "the gate runs")

    page.goto(f"{app.address}#/loops/{loop.id}/changes")
    begin()
    page.reload()
    button(merging, "Cancel").click()
    expect(page.get_by_role("status")).to_contain_text("shop: Stopped")
    assert not loop.running()
    assert git(project.root, "rev-parse", "HEAD") == head
    assert not (project.root / "made").exists()

    begin()
    assert "under way" in app.client.delete(f"/api/loops/{loop.id}?force=true").json()["detail"]
    page.goto("about:blank")
    slow.unlink()
    until((project.root / "made").exists, "it is merged with no page open")
    page.goto(app.address)
    expect(page.get_by_label("Merging: the result")).to_contain_text("Merged ralph/shop into")
    # A script that doesn't ask for 202 gets the result itself.
    assert app.client.post(f"/api/loops/{loop.id}/merge").json()["commit"] is None


def test_actions_take_turns_and_say_what_a_cancel_came_to():
    actions, go, ran = LongActions(), threading.Event(), []

    def start(subject, **more):
        def work(job):
            ran.append(subject)
            return go.wait(30) and subject

        return actions.start("loop", "approve", "Approving", work, str, subject=subject, **more)

    (first, late), (second, queued), (third, fixed) = (
        start("1"),
        start("2"),
        start("3", can_cancel=False),
    )
    with pytest.raises(CannotWork, match="under way already"):
        start("1")
    until(lambda: ran, "the first begins")
    actions.cancel(second.id)
    with pytest.raises(Stopped):
        queued.result(30)
    actions.cancel(first.id)
    assert [one.state for one in actions.listed()] == ["cancelling", "cancelled", "waiting"]
    go.set()
    assert (late.result(30), fixed.result(30), ran) == ("1", "3", ["1", "3"])
    assert actions.listed()[0].ending.notes == ("It was too late to cancel.",)

    go.clear()
    third, fixed = start("3", can_cancel=False)
    until(lambda: len(ran) == 3, "it begins")
    with pytest.raises(BadInput, match="can't be cancelled"):
        actions.cancel(third.id)
    go.set()
    assert fixed.result(30) == "3"
