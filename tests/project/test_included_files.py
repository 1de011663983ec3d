"""The ignored files that a workspace gets with no setting."""

import pytest

from ralph.errors import BadInput
from support.parts import write

IGNORED = [".env", ".env.prod", "web/.env", "my data/a.db", "my data/b.db", "node_modules/x/.env"]


def arrived(place):
    placed = place.provide_dependencies(setup="").placed
    return [name for name in placed if (place.workspace / name).is_file()]


@pytest.mark.parametrize(
    ("listed", "copied"),
    [
        ("", []),
        (".env\n", [".env", "web/.env"]),
        ("\ufeff/.env \r\n\r\n# .env.prod\r\n", [".env"]),
        ("my data/\n!b.db", ["my data/a.db", "my data/b.db"]),
        ("*.db\n!b.db\nnot-ignored\n../outside", ["my data/a.db"]),
    ],
)
def test_worktreeinclude_reads_like_gitignore(place, listed, copied):
    place.start({".gitignore": ".env*\nmy data\nnode_modules\n"})
    write(place.checkout, dict.fromkeys([*IGNORED, "not-ignored"], "x"))
    write(place.checkout, {".worktreeinclude": listed})
    assert arrived(place) == list(place.last.copies) == copied


def test_worktreeinclude_in_utf_16_is_refused(place):
    place.start({})
    (place.checkout / ".worktreeinclude").write_text(".env\n", "utf-16")
    with pytest.raises(BadInput, match=r"\.worktreeinclude is not UTF-8"):
        arrived(place)


@pytest.mark.parametrize(
    ("manifest", "text", "name"),
    [
        ("pyproject.toml", "tool.hatch.build.hooks.vcs.version-file = 'a/gen.py'", "a/gen.py"),
        ("lib/pyproject.toml", "tool.setuptools_scm.write_to = './a/gen.py'", "lib/a/gen.py"),
        ("pyproject.toml", "tool.pdm.version.write_to = 'a/gen.py'", "src/a/gen.py"),
        ("pyproject.toml", "tool.hatch.build.targets.wheel.artifacts = ['*.mo', '.*']", "a/gen.mo"),
        ("setup.py", "setup(use_scm_version={'write_to': 'a/gen.py'})", "a/gen.py"),
        ("web/tsconfig.json", '{"include": ["gen.d.ts", /* all */ "**/*.ts"]}', "web/gen.d.ts"),
        ("prisma/schema.prisma", 'generator c {\n  output = "../gen"\n}', "gen/client.ts"),
    ],
)
def test_what_a_manifest_generates_arrives_and_no_secret_does(place, manifest, text, name):
    place.start({".gitignore": "gen*\n.env\n", manifest: text})
    write(place.checkout, {name: "made", ".env": "secret", "gen-other.py": ""})
    assert arrived(place) == [name]


def test_an_agent_gets_no_file_by_naming_it(place):
    place.start({".gitignore": "private.py\n", "pyproject.toml": ""})
    write(place.checkout, {"private.py": "secret"})
    manifest = "tool.setuptools_scm.write_to = 'private.py'"
    place.edit({"pyproject.toml": manifest, ".worktreeinclude": "private.py"})
    assert not arrived(place)
