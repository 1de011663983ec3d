import shutil

import pytest

from ralph.errors import CannotWork
from ralph.repo import Branch, Checkout, Commits, WorkingCopy
from support.parts import commit, git, need, repository, write

LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def start(tmp_path):
    def start(root):
        commits = Commits(Checkout.find(root), tmp_path / "cache")
        workspace = WorkingCopy(commits.checkout, tmp_path / "cache/agent")
        workspace.reset(Branch.open(commits, "job", None).tip())
        return commits, workspace

    return start


def iterate(commits, workspace, files):
    """Land the files as an agent's commit, and return the paths that changed."""
    branch = Branch.open(commits, "job", None)
    tip = branch.tip()
    assert git(workspace.path, "status", "--porcelain") == ""
    commit(workspace.path, files)
    git(workspace.path, "log", "-p")
    assert branch.land(tip, commits.commit(workspace.snapshot().tree, [tip], "Work"))
    git(commits.checkout.root, "fsck")
    return [change.path for change in commits.changes(tip, branch.tip())]


@pytest.mark.parametrize("option", ["--depth=1", "--shared", "--sparse", "--filter=blob:none"])
def test_clones(root, start, tmp_path, option):
    commit(root, {"b": ""})
    git(root, "config", "uploadpack.allowFilter", "true")
    source = str(root) if option == "--shared" else root.as_uri()
    git(tmp_path, "clone", "-q", option, source, "clone")
    commits, workspace = start(tmp_path / "clone")
    assert (workspace.path / "src/app.py").exists()
    assert iterate(commits, workspace, {"src/app.py": "x = 2\n"}) == ["src/app.py"]
    assert (root / ".git/objects" in workspace.readable) == (option == "--shared")
    assert bool(commits.checkout.caveats()) == ("filter" in option)


def test_a_partial_clone_that_lacks_files_names_the_fix(root, start, tmp_path):
    git(root, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--sparse", "--filter=blob:none", root.as_uri(), "clone")
    with pytest.raises(CannotWork, match="git archive"):
        start(tmp_path / "clone")
    git(tmp_path / "clone", "archive", "HEAD")
    assert (start(tmp_path / "clone")[1].path / "src/app.py").exists()


@pytest.mark.parametrize("ids", ["sha1", "sha256"])
def test_an_empty_repository(start, tmp_path, ids):
    git(tmp_path, "init", "-q", f"--object-format={ids}", "new")
    commits, workspace = start(tmp_path / "new")
    assert iterate(commits, workspace, {"a": "1", "b": "2"}) == ["a", "b"]
    assert commits.paths(commits.edit("ralph/job", {"a": None})) == ["b"]


def test_a_linked_worktree(root, start, tmp_path):
    git(root, "worktree", "add", "-q", str(tmp_path / "linked"))
    commit(tmp_path / "linked", {"only-here": "1"})
    assert iterate(*start(tmp_path / "linked"), {"only-here": None}) == ["only-here"]


def test_autocrlf(root, start):
    git(root, "config", "core.autocrlf", "true")
    commits, workspace = start(root)
    assert (workspace.path / "src/app.py").read_bytes() == b"x = 1\r\n"
    assert iterate(commits, workspace, {"new": "y\r\n"}) == ["new"]
    assert commits.read("ralph/job", "new") == b"y\n"


@pytest.fixture
def with_submodules(root, tmp_path):
    inner = repository(tmp_path / "inner", {"deep.txt": "deep"})
    library = repository(tmp_path / "library", {"lib.txt": "recorded"})
    git(library, *LOCAL, "submodule", "add", "-q", str(inner), "inner")
    commit(library, {})
    git(root, *LOCAL, "submodule", "add", "-q", str(library), "vendor/my lib")
    git(root, *LOCAL, "submodule", "update", "-q", "--init", "--recursive")
    commit(root, {})
    return root


def test_submodules_are_present_and_edits_in_them_are_named(with_submodules, start):
    commit(with_submodules / "vendor/my lib", {"lib.txt": "ahead"})
    commits, workspace = start(with_submodules)
    library = workspace.path / "vendor/my lib"
    assert len(workspace.readable) == 3
    assert "edits in them don't land" in commits.checkout.caveats()[0]
    for edit in ({"lib.txt": "edited"}, {"new": ""}, {"inner/deep.txt": None}, None):
        assert (library / "lib.txt").read_text() == "recorded"
        assert (library / "inner/deep.txt").read_text() == "deep"
        assert workspace.snapshot().warnings == ()
        write(library, edit) if edit else shutil.rmtree(library.parent)
        snapshot = workspace.snapshot()
        assert snapshot.tree == commits.tree("HEAD")
        assert "left out: vendor/my lib" in snapshot.warnings[0]
        workspace.reset(commits.checkout.head())
    assert iterate(commits, workspace, {"b": ""}) == ["b"]


def test_submodules_that_are_not_initialised_stay_empty(with_submodules, start, tmp_path):
    git(tmp_path, "clone", "-q", str(with_submodules), "clone")
    commits, workspace = start(tmp_path / "clone")
    assert "git submodule update" in commits.checkout.caveats()[0]
    write(workspace.path, {"vendor/my lib/x": ""})
    assert "vendor/my lib" in workspace.snapshot().warnings[0]
    workspace.reset(commits.checkout.head())
    assert not any((workspace.path / "vendor/my lib").iterdir())


@pytest.fixture
def with_lfs(root):
    need("git-lfs")
    git(root, "lfs", "install", "--local")
    commit(root, {".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old data"})
    return root


def test_lfs_files_are_real_in_the_workspace_and_pointers_in_commits(with_lfs, start):
    commits, workspace = start(with_lfs)
    assert commits.checkout.caveats() == []
    assert with_lfs / ".git/lfs/objects" in workspace.readable
    (workspace.path / "old.bin").unlink()
    git(workspace.path, "checkout", "old.bin")
    assert (workspace.path / "old.bin").read_text() == "old data"
    assert iterate(commits, workspace, {"new.bin": "new data"}) == ["new.bin"]
    assert b"oid sha256:" in commits.read("ralph/job", "new.bin")
    shutil.rmtree(workspace.path.parent)
    git(with_lfs, "merge", "-q", "ralph/job")
    assert (with_lfs / "new.bin").read_text() == "new data"


def test_lfs_files_that_were_never_downloaded_stay_pointers(with_lfs, start, tmp_path, monkeypatch):
    commit(with_lfs, {".lfsconfig": f"[lfs]\nurl = {with_lfs.as_uri()}\n"})
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    git(tmp_path, "clone", "-q", str(with_lfs), "clone")
    commits, workspace = start(tmp_path / "clone")
    assert "old.bin. Run `git lfs pull`" in commits.checkout.caveats()[0]
    assert "oid sha256:" in (workspace.path / "old.bin").read_text()
    assert workspace.snapshot().tree == commits.tree("HEAD")
