"""The files panel and the editor, in Chromium."""

import json

from playwright.sync_api import expect

from support.apps import App, add_loop, button, png
from support.parts import until, write

DROP = """(panel, files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of files)
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  panel.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def type_at_end(page, text):
    page.locator(".cm-content").click()
    page.keyboard.press("Control+End")
    page.keyboard.insert_text(text)


def test_faults_in_settings_and_plans_are_marked_on_their_lines(page, app, project):
    loop = add_loop(project, "shop", tasks=["Pay", {"title": "Ship", "depends_on": ["T9"]}])
    page.goto(f"{app.address}#/loops/{loop.id}/files")
    expect(page.locator(".cm-lintRange-error")).to_have_text('"T9"')
    expect(page.get_by_role("alert")).to_contain_text("not in the plan")
    page.locator(".cm-content").fill((loop.folder / "tasks.json").read_text().replace("T9", "T1"))
    expect(page.get_by_text("No problems")).to_be_visible()
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_role("link", name="loop.toml").click()
    expect(page.locator(".cm-line span", has_text='"none"')).to_be_visible()  # it is highlighted
    type_at_end(page, "[limits]\niteratons = 3")
    expect(page.locator(".problem")).to_contain_text("Line 9: limits.iteratons")
    expect(page.locator(".cm-lintRange-error")).to_have_text("iteratons = 3")


def test_a_change_on_disk_shows_and_is_never_overwritten_unasked(page, app, project):
    loop = add_loop(project, "shop")
    file, editor = loop.folder / "PRD.md", page.locator(".cm-content")
    file.write_text("one\n\n\n")
    page.goto(f"{app.address}#/loops/{loop.id}/files/PRD.md")
    expect(editor).to_contain_text("one")
    file.write_text("two\n\n\n")
    expect(editor).to_contain_text("two")

    type_at_end(page, "mine")
    file.write_text("three\n\n\n")
    expect(page.get_by_role("alert")).to_contain_text("changed on disk")
    page.keyboard.press("Control+s")
    expect(page.get_by_role("dialog")).to_contain_text("+three")
    assert file.read_text() == "three\n\n\n"
    button(page, "Merge both").click()
    button(page, "Save").click()
    until(lambda: file.read_text() == "three\n\n\nmine", "both edits are saved")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()

    type_at_end(page, " too")
    file.write_text("theirs")
    button(page, "Compare").click()
    button(page, "Discard mine").click()
    expect(editor).to_have_text("theirs")
    editor.press("Control+z")
    expect(editor).to_contain_text("mine")
    file.write_text("theirs again")
    button(page, "Compare").click()
    button(page, "Overwrite with mine").click()
    until(lambda: "mine" in file.read_text(), "mine is saved")


def test_unsaved_text_outlasts_other_files_a_reload_the_file_and_the_app(page, app, project):
    loop, editor = add_loop(project, "shop"), page.locator(".cm-content")
    write(loop.folder, {"PRD.md": "start "})
    page.goto(f"{app.address}#/loops/{loop.id}/files/PRD.md")
    type_at_end(page, "precious")
    page.get_by_role("link", name="loop.toml").click()
    expect(editor).to_contain_text("gates")
    page.go_back()
    page.reload()
    expect(editor).to_have_text("start precious")

    app.end()
    expect(page.get_by_role("alert")).to_contain_text("Reconnecting")
    button(page, "Save").click()
    expect(page.get_by_role("status")).to_contain_text("isn't answering")
    write(loop.folder, {"PRD.md": None})
    again = App(project, port=app.port)
    try:
        expect(page.get_by_text("This window needs the token")).to_be_visible()
        page.goto(f"{again.address}#/loops/{loop.id}/files/PRD.md")
        expect(page.get_by_role("alert")).to_contain_text("gone from the disk")
        button(page, "Save").click()
        expect(page.get_by_text("Saved", exact=True)).to_be_visible()
        assert (loop.folder / "PRD.md").read_text() == "start precious"
    finally:
        again.end()


def test_files_are_added_renamed_dropped_shown_inertly_and_deleted(page, app, project):
    loop = add_loop(project, "shop", tasks=[{"title": "Pay", "depends_on": []}])
    page.goto(f"{app.address}#/loops/{loop.id}/files")
    button(page, "New file").click()
    page.get_by_label("Name").fill("loop.toml")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("exists already")
    page.get_by_label("Name").fill("notes/a #1%.md")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="notes/a #1%.md")).to_be_visible()
    type_at_end(page, "draft")
    button(page, "Rename file").click()
    page.get_by_label("Name", exact=True).fill("b.md")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Text of b.md")).to_have_text("draft")
    assert [file.name for file in loop.folder.rglob("*.md")] == ["b.md"]

    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">'
    svg += b"<script>document.documentElement.id = 'ran'</script></svg>"
    name = "<img src=x onerror=alert(1)>.svg"
    page.locator(".cm-content").evaluate(DROP, [["shot.png", list(png())], [name, list(svg)]])
    picture = page.get_by_role("img", name=name)
    expect(picture).to_have_js_property("naturalWidth", 9)
    tab = page.context.new_page()
    tab.goto(app.origin + picture.get_attribute("src"))
    assert tab.evaluate("[document.documentElement.id, origin]") == ["", "null"]
    tab.close()
    page.get_by_role("link", name="shot.png").click()
    expect(page.get_by_role("img", name="shot.png")).to_have_js_property("naturalWidth", 3)
    button(page, "Delete file").click()
    button(page, "Delete").click()
    expect(page.get_by_role("link", name="shot.png")).to_have_count(0)
    assert not (loop.folder / "shot.png").exists()

    with page.expect_file_chooser() as chooser:
        button(page, "Upload files").click()
    chooser.value.set_files({"name": "a.bin", "mimeType": "x/y", "buffer": b"\1\2\0\3"})
    expect(page.get_by_text("can't be edited here")).to_be_visible()
    assert (loop.folder / "a.bin").read_bytes() == b"\1\2\0\3"

    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Add task").click()
    page.get_by_label("Title").fill("Ship it")
    page.get_by_label("Acceptance criteria").fill("fast\nsafe")
    page.get_by_label("Depends on").fill("T1")
    button(page, "Add task").click()
    expect(page.get_by_role("status")).to_contain_text("Added task T2")
    added = json.loads((loop.folder / "tasks.json").read_text())["tasks"][1]
    assert (added["title"], added["depends_on"]) == ("Ship it", ["T1"])
    assert ["fast", "safe"] in added.values()


def test_a_rename_does_not_replace_the_unsaved_text_of_a_deleted_file(page, app, project):
    loop = add_loop(project, "shop")
    write(loop.folder, {"a.md": "a", "b.md": "b"})
    for name in ("a", "b"):
        page.goto(f"{app.address}#/loops/{loop.id}/files/{name}.md")
        expect(page.locator(".cm-content")).to_have_text(name)
        type_at_end(page, " unsaved")
    (loop.folder / "a.md").unlink()
    button(page, "Rename file").click()
    page.get_by_label("Name", exact=True).fill("a.md")
    button(page, "Rename").click()
    expect(page.get_by_role("dialog")).to_contain_text("a.md has unsaved text")
    button(page, "Cancel").click()
    page.get_by_role("link", name="a.md").click()
    expect(page.locator(".cm-content")).to_have_text("a unsaved")


def test_undoing_a_discard_or_a_merge_never_erases_a_tick(page, app, project):
    loop, editor = add_loop(project, "shop"), page.locator(".cm-content")
    file, compare = loop.folder / "todo.md", page.get_by_role("dialog", name="Changed on disk")
    file.write_text("- [ ] Pay\n- [ ] Ship")
    page.goto(f"{app.address}#/loops/{loop.id}/files/todo.md")
    type_at_end(page, " fast")
    file.write_text("- [x] Pay\n- [ ] Ship")
    expect(page.get_by_role("alert")).to_contain_text("changed on disk")
    for way_out in ("Discard", "Merge both"):
        button(page, way_out).click()
        expect(editor).to_contain_text("[x] Pay")
        editor.press("Control+z")
        expect(editor).to_contain_text("[ ] Pay")
        button(page, "Save").click()
        expect(compare).to_contain_text("merges cleanly")
        assert file.read_text() == "- [x] Pay\n- [ ] Ship"
    button(page, "Merge both").click()
    button(page, "Save").click()
    until(lambda: file.read_text() == "- [x] Pay\n- [ ] Ship fast", "both edits are saved")

    write(project.scratch, {"mock/a.md": "a", "mock/deep/b.md": "b", "mock/.DS_Store": ""})
    dragged = {"items": [], "files": [str(project.scratch / "mock")], "dragOperationsMask": 1}
    browser = page.context.new_cdp_session(page)  # a script can't make up a folder to drop
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": 800, "y": 400, "data": dragged})
    expect(page.get_by_role("status")).to_contain_text("shop: Added 2 files")
    assert (loop.folder / "mock/deep/b.md").read_text() == "b"
