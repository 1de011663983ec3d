import pytest

from ralph.repo.commits import merge_keeping_both


def merged(commits, head, was, ours, theirs):
    base = commits.edit(head, {"notes": was})
    sides = (commits.edit(base, {"notes": side}) for side in (ours, theirs))
    return merge_keeping_both(commits, base, *sides, where=lambda path: path == "notes")


@pytest.mark.parametrize(
    ("was", "ours", "theirs", "both"),
    [
        (b"a\r\n", b"a\r\nb\r\n", b"a\r\nc\r\n", b"a\r\nb\r\nc\r\n"),
        (b"a\n", b"a\nb", b"a\nc", b"a\nb\nc"),
        (None, b"# N\nb\n", b"# N\nc\n", b"# N\nb\nc\n"),
    ],
)
def test_both_sides_lines_are_kept(commits, head, was, ours, theirs, both):
    assert commits.read(merged(commits, head, was, ours, theirs).tree, "notes") == both


@pytest.mark.parametrize("ours", [None, b"\0b\n"])
def test_a_removed_or_binary_file_still_conflicts(commits, head, ours):
    assert merged(commits, head, b"a\n", ours, b"c\n").conflicts == ("notes",)


def test_other_files_still_conflict(commits, head):
    sides = (commits.edit(head, {"notes": side, "a.txt": side}) for side in (b"b\n", b"c\n"))
    found = merge_keeping_both(commits, head, *sides, where=lambda path: path == "notes")
    assert found.conflicts == ("a.txt",)
