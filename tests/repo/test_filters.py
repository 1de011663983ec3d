import pytest

from ralph.repo import Checkout, Commits
from ralph.repo.filters import unfiltered_files
from support.loops import DONE, Project
from support.parts import commit, git, need, write

RULES = "vault/** filter=git-crypt\n*.nb filter=strip\n*.txt filter=optional\n"


def with_git_crypt(root):
    need("git-crypt")
    git(root, "crypt", "init")
    return commit(root, {".gitattributes": RULES, "vault/old": "old words\n"})


def test_only_what_the_users_git_would_store_passes(root, tmp_path):
    git(root, "config", "filter.strip.clean", "sh strip.sh")
    git(root, "config", "filter.strip.required", "true")
    git(root, "config", "filter.optional.clean", "tr a-z A-Z")
    write(root, {"strip.sh": "sed /output/d\n", ".git/info/attributes": "mine filter=git-crypt\n"})
    tip = with_git_crypt(root)
    commits = Commits(Checkout.find(root), tmp_path / "cache")
    sealed = commits.read(tip, "vault/old")
    assert b"old words" not in sealed

    def refused(files):
        return sorted(unfiltered_files(commits, tip, commits.edit(tip, files)))

    assert refused({"vault/new": b"x", "vault/old": b"y", "mine": b"z", "free": b"z"}) == [
        *("mine", "vault/new", "vault/old")
    ]
    assert refused({"vault/old": None, "vault/moved": sealed, "note.txt": b"plain"}) == []
    assert refused({"vault/old": None, "out": sealed}) == ["out", "vault/old"]
    assert refused({"a.nb": b"code\n", "b.nb": b"output\n", "strip.sh": b"cat\n"}) == ["b.nb"]
    assert refused({".gitattributes": None, "vault/new": b"x"}) == ["vault/new", "vault/old"]
    assert refused({"vault/.gitattributes": b"old -filter\n.git* !filter\n"}) == [
        *("vault/.gitattributes", "vault/old")
    ]
    more = RULES.encode() + b"*.key filter=git-crypt\n*.png binary\n"
    assert refused({".gitattributes": more}) == []
    assert refused({".gitattributes": more, "a.key": b"x"}) == ["a.key"]


@pytest.mark.parametrize(("name", "refused"), [("git-crypt", True), ("image", False)])
def test_in_a_locked_clone_a_filter_that_encrypts_is_known_by_name(root, tmp_path, name, refused):
    tip = commit(root, {"deep/.gitattributes": f"*.key filter={name}\r\n"})
    commits = Commits(Checkout.find(root), tmp_path / "cache")
    found = unfiltered_files(commits, tip, commits.edit(tip, {"deep/er/a.key": b"x"}))
    assert found == ({"deep/er/a.key": name} if refused else {})


def test_a_file_under_git_crypt_never_lands_in_the_clear(tmp_path):
    project = Project(tmp_path, {"a": ""})
    with_git_crypt(project.root)
    agent = f"[ $N = 1 ] && echo plain > vault/new; echo $N | tee out >> vault/old; {DONE}"
    gate = """python -c 'assert open("vault/old").read() == "old words\\n"'"""
    flags = ("--prompt", "Work", "-n", 2)
    write(project.root, {".ralph/default/loop.toml": ""})
    assert 'Fix: copy = ["vault/old"]' in project.run(agent, *flags, verify=gate, expect=5).stdout
    write(project.root, {".ralph/default/loop.toml": 'copy = ["vault/old"]'})
    output = project.run(agent, *flags, verify=gate, expect=0).stdout
    assert "would store one of them unfiltered is rejected" in output
    assert project.results() == ["rejected", "landed"]
    assert "vault/new" in project.prompt(2)
    assert git(project.root, "log", "--format=%h", "HEAD..ralph/default", "--", "vault") == ""
    project.ralph("merge", expect=0)
    assert (project.root / "vault/old").read_text() == "old words\n"
