"""Reviewing a branch: its files, comments on lines, and the head, in Chromium."""

from playwright.sync_api import expect

from ralph.system.git import git
from support.apps import add_loop, button, png
from support.loops import DONE
from support.parts import commit, until, write

STEP = f'cp -r "$T/step$N/." .; echo "Did step $N"; {DONE}'


def numbered(count, word="line"):
    return "".join(f"{word} {n}\n" for n in range(1, count + 1))


def file_card(page, path):
    """The file's card, brought into view so that its lines are loaded."""
    card = page.get_by_role("region", name=path, exact=True)
    card.scroll_into_view_if_needed()
    return card


def line_number(card, line):
    return card.locator(".cm-lineNumbers").last.get_by_text(str(line), exact=True)


def test_every_file_is_listed_as_what_it_is_and_only_a_long_one_is_folded(page, app, project):
    text = numbered(40)
    before = {"edited.py": f"{text}rate = old_rate\n", "gone.txt": "-- a/x\n", "run.sh": "true\n"}
    commit(project.root, {**before, "logo.png": png(3), "ends.txt": "same\n"})
    markup = "<img src=x onerror=alert(1)>"
    after = {
        "a_long.txt": numbered(90_000, "a line that is long enough to pass three megabytes"),
        "docs/plan b/README.md": f"{markup}\n",
        "edited.py": f"{text}rate = new_rate\n",
        "ends.txt": b"same\r\n",
        "logo.png": png(7),
        ".gitattributes": "*.py -diff\n",
    }
    write(project.scratch / "step1", after)
    loop = add_loop(project, "shop", f"rm gone.txt; mv run.sh start.sh; chmod +x start.sh; {STEP}")
    app.run(loop)
    page.goto(f"{app.address}#/loops/{loop.id}/review")

    expect(page.locator(".diff")).to_have_count(8)
    expect(page.get_by_text("8 files")).to_be_visible()
    expect(page.get_by_label("Changed files")).to_contain_text("docs/plan b")
    expect(file_card(page, "a_long.txt")).to_contain_text("90,000 changed lines")
    expect(file_card(page, "docs/plan b/README.md").locator(".cm-line")).to_have_text([markup])
    expect(file_card(page, "ends.txt").locator(".cm-specialChar")).to_have_text("␍")
    expect(file_card(page, "gone.txt").locator(".cm-line")).to_have_text(["-- a/x"])
    expect(file_card(page, "gone.txt").locator(".tag")).to_have_text(["Deleted"])
    expect(file_card(page, "start.sh")).to_contain_text("run.sh → start.sh")
    expect(file_card(page, "start.sh").locator(".tag")).to_have_text(["Renamed", "Now executable"])
    for side, width in ("Before", 3), ("After", 7):
        image = file_card(page, "logo.png").get_by_alt_text(f"{side}: logo.png")
        expect(image).to_have_js_property("naturalWidth", width)

    edited = file_card(page, "edited.py")
    expect(edited.locator(".cm-changedText")).to_have_text(["new"])
    expect(edited.locator(".cm-deletedLine[data-line='41']")).to_have_text("rate = old_rate")
    expect(edited.locator(".code-value").last).to_have_text("40")
    expect(line_number(edited, 41)).to_be_visible()
    expect(line_number(edited, 42)).to_have_count(0)
    expect(edited).not_to_contain_text("line 20")
    edited.get_by_text("37 unchanged lines").click()
    expect(edited).to_contain_text("line 20")
    button(page, "Split").click()
    expect(file_card(page, "edited.py").locator(".cm-changedText")).to_have_text(["old", "new"])
    edited.get_by_label("Viewed").check()
    page.reload()
    expect(page.get_by_text("1 viewed")).to_be_visible()
    expect(edited.get_by_role("button", name="edited.py")).to_have_attribute(
        "aria-expanded", "false"
    )

    long = file_card(page, "a_long.txt")
    button(long, "Show it").click()
    expect(long.locator(".cm-line").first).to_contain_text("megabytes 1")
    long.evaluate("card => card.scrollIntoView({block: 'end'})")
    expect(long).to_contain_text("megabytes 90000")

    routes = f"/api/loops/{loop.id}"
    assert "diff --git" in app.client.get(f"{routes}/diff").json()["diff"]
    blob = git(project.root, "rev-parse", "ralph/shop:edited.py")
    download = app.client.get(f"{routes}/changes/bytes", params={"blob": blob, "path": "a.html"})
    assert download.headers["content-type"] == "application/octet-stream"
    for name, status in ("--output=x", 422), ("HEAD", 422), ("1" * 40, 404):
        for route in (
            "changes?base={0}&commit={0}",
            "changes/texts?after={}",
            "changes/bytes?blob={}",
        ):
            assert app.client.get(f"{routes}/{route.format(name)}").status_code == status


def test_comments_go_to_the_tasks_that_wrote_or_removed_their_lines(page, app, project):
    commit(project.root, {"shop.txt": "keep\nold price\nend\n"})
    steps = [
        {"shop.txt": "keep\nend\n", "pay.txt": "by card\n"},
        {"shop.txt": "keep\nend\nship fast\nship far\n"},
        {"pay.txt": "by card or cash\n"},
        {"shop.txt": "keep\nend\nship cheaply\n"},
    ]
    for number, files in enumerate(steps, 1):
        write(project.scratch / f"step{number}", files)
    pay = {"title": "Pay", "check": "test -f pay.txt", "acceptance_criteria": ["Cards work"]}
    loop = add_loop(project, "shop", STEP, [pay, "Ship"])
    app.run(loop)
    page.goto(f"{app.address}#/loops/{loop.id}/review")
    tasks = page.get_by_label("What to review").get_by_role("link")
    expect(tasks).to_contain_text(["Whole branch", "ShipClaimed", "PayTested"])

    shop = file_card(page, "shop.txt")
    shop.locator(".cm-deletedLine[data-line='2']").click(position={"x": -12, "y": 9}, force=True)
    page.get_by_label("Comment on old line 2").fill("Who needed <b>this</b>?")
    line_number(shop, 3).click()
    line_number(shop, 4).click(modifiers=["Shift"])
    page.get_by_label("Comment on lines 3 to 4").fill("Too dear")
    file_card(page, "pay.txt").get_by_label("Viewed").check()
    page.reload()  # comments that were only begun outlast the page
    expect(file_card(page, "shop.txt")).to_contain_text("Who needed <b>this</b>?")

    button(page, "Request changes").click()
    expect(page.get_by_label("Task for shop.txt, old line 2")).to_have_value("T1")
    expect(page.get_by_label("Task for shop.txt, lines 3 to 4")).to_have_value("T2")
    button(page.get_by_role("dialog"), "Request changes").click()
    expect(file_card(page, "shop.txt")).to_contain_text("ship cheaply")
    until(lambda: not loop.running(), "the revisions end")
    first, second = (project.prompt(call, "agent-shop") for call in (3, 4))
    assert "`old price`: Who needed <b>this</b>?" in first
    assert "Too dear" not in first
    assert "Too dear" in second
    assert "ship far" in second
    expect(page.locator(".comment")).to_have_count(0)
    expect(file_card(page, "pay.txt").get_by_label("Viewed")).not_to_be_checked()

    tasks.filter(has_text="Pay").click()
    for text in ("Cards work", "Did step 3", "Who needed <b>this</b>?"):
        expect(page.get_by_role("article", name="Task T1")).to_contain_text(text)
    expect(page.get_by_role("heading", name="Revised from iteration 3")).to_have_count(2)
    expect(page.locator(".diff")).to_contain_text(["pay.txt", "shop.txt", "by card or cash"])


def test_the_head_says_whether_the_branch_can_merge_and_opens_the_report(page, app, project):
    loop = add_loop(project, "shop", f"echo ours > a.txt; {DONE}")
    app.run(loop)
    page.goto(f"{app.address}#/loops/{loop.id}/review")
    head = page.locator(".review-head")
    expect(head).to_contain_text("ralph/shop into mainUp to dateCan merge")
    expect(button(head, "Sync")).to_be_disabled()
    with page.expect_popup() as report:
        button(head, "Report").click()
    expect(report.value.get_by_role("heading", level=1)).to_contain_text("shop")
    report.value.close()

    for path, text in ("b.txt", "1 commit behindCan merge"), ("a.txt", "Conflicts in 1 file"):
        write(project.root, {path: "theirs\n"})
        git(project.root, "add", path)
        git(project.root, "commit", "-m", path)
        expect(head).to_contain_text(text)
        if path == "b.txt":
            button(head, "Sync").click()
            expect(head).to_contain_text("Up to date")
            expect(page.locator(".diff")).to_contain_text(["a.txt"])
    expect(button(head, "Merge")).to_be_disabled()
    git(project.root, "switch", "-c", "release", "HEAD~")
    expect(head).to_contain_text("into releaseUp to dateCan merge")
    expect(button(head, "Sync with main")).to_be_enabled()


def test_a_merge_brings_only_the_files_that_it_listed_to_the_branch_that_it_named(
    page, app, project
):
    loop = add_loop(project, "shop", f"touch file$N; {DONE}", ["Pay", "Ship"])
    project.ralph("run", "shop", "--once")
    page.goto(f"{app.address}#/loops/{loop.id}/tasks")
    dialog, result = page.get_by_role("dialog"), page.get_by_label("Merging: the result")

    def ask(*files):
        button(page, "More actions").click()
        page.get_by_role("menuitem", name="Merge").click()
        expect(dialog.get_by_label("Files to merge").locator(".code")).to_have_text(list(files))

    ask("file1")
    expect(dialog).to_contain_text("Done on the agent's word alone: T1")
    app.run(loop)
    button(dialog, "Merge").click()
    expect(result).to_contain_text("the work has changed since it was shown")
    ask("file1", "file2")
    git(project.root, "switch", "-c", "release")
    button(dialog, "Merge").click()
    expect(result).to_contain_text("release is checked out now, not main")
    assert not list(project.root.glob("file*"))
