"""Which tools a project uses, and how to start them."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ralph.project.manifests import (
    PYTHON,
    as_strings,
    as_table,
    data_of,
    manifests_in,
    survey,
    text_of,
    value_at,
)
from ralph.project.package_managers import has_members, node_manager, python_manager
from ralph.project.python_environment import activated, own_folder
from ralph.system.files import entries

# A script that never ends, waits for a person or rewrites the code can't judge it.
_UNFIT = re.compile(
    r"--(watch(All)?|write|fix|apply(-unsafe)?|ui|open|headed|update-?[sS]napshots?|update)"
    r"(?![\w-]|=false)"
    r"|\b(prettier|tsc|mocha|vitest)\b[^&|;]* -w\b|\b(jest|vitest)\b[^&|;]* -u\b"
    r"|\bvitest (watch|dev)\b|\bnodemon\b|\bcypress open\b|no test specified"
)
_CALLS = re.compile(r"\b(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)")
_CALLS_SEVERAL = re.compile(r"\b(?:run-[sp]|npm-run-all)\b([^&|;]*)")
_CALLS_BY_START = re.compile(r"(?<![\w:-])([\w-]+:[\w:-]*)(?:\*|\.[*+/])")  # lint:* or /lint:./
_CALLS_MEMBERS = re.compile(
    r"\b(turbo|lerna|nx|workspaces?)\b| (-r|-F|-ws?|--recursive|--filter)\b"
)
_REWRITES = re.compile(r"--(write|fix|apply(-unsafe)?)(?![\w-]|=false)")
_EXEC = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}


def _up_to(folder: Path, top: Path | None) -> list[Path]:
    return [folder, *(above for above in folder.parents if top and above.is_relative_to(top))]


class PythonTools:
    def __init__(self, root: Path, top: Path | None = None, apart: Sequence[str] = ()) -> None:
        """`top` is the repository's, and `apart` the folders below that have tests of their own."""
        self.root, self._around = root, _up_to(root, top)
        self.project = data_of(root, "pyproject.toml")
        files = survey(root)
        self.sources = [
            f"{folder}/{name}".lstrip("/")
            for folder, listing in files.items()
            for name in listing.files
            if name.endswith(".py") and not f"{folder}/".startswith(tuple(f"{f}/" for f in apart))
        ]
        self.tests = [name for name in self.sources if re.search(r"\btest[^/]*$|_test\.py$", name)]
        self._manifests = "\n".join(
            re.sub(r"(?m)(^|\s)#.*", "", text_of(root, name))
            for name in [*manifests_in(files, PYTHON), "tox.ini"]
            if not name.endswith(".lock") and name.count("/") <= name.startswith("requirements/")
        )
        self._manager = python_manager(root)
        self._own = next((at / own for at in self._around if (own := own_folder(at))), None)

    def names(self, tool: str) -> bool:
        """Whether a manifest asks for the tool or has settings for it."""
        return bool(re.search(rf"(?im)(^\s*|[\"'\[]|tool[.:]){tool}(?![\w-])", self._manifests))

    def requires(self, tool: str) -> bool:
        """Whether a manifest has it installed; settings alone don't."""
        return bool(re.search(rf"(?im)(^\s*|[\"']){tool}(?![\w.-])", self._manifests))

    def installed(self, program: str) -> bool:
        prefix = self._own or activated()
        return bool(shutil.which(str(prefix / "bin" / program) if prefix else program))

    def uses(self, tool: str, *settings: str) -> bool:
        configured = self.names(tool) or any((self.root / name).is_file() for name in settings)
        to_come = self.requires(tool) and not self._is_set_up()
        return bool(configured and (to_come or self.installed(tool) or shutil.which(tool)))

    def _is_set_up(self) -> bool:
        """Whether the project's environment is filled. Workspaces then get only what it has."""
        held = self._own.glob("lib/*/site-packages/*.dist-info") if self._own else ()
        return any(not re.match("(pip|setuptools|wheel)-", path.name) for path in held)

    def launch(self, command: str) -> str:
        return f"{self._manager} run {command}" if self._manager else command

    def test_paths(self) -> list[str] | None:
        """The folders that pytest's settings confine it to. None if there are no settings."""
        inis = "\n".join(text_of(self.root, n) for n in ("pytest.ini", "tox.ini", "setup.cfg"))
        table = as_table(value_at(self.project, "tool.pytest"))
        if not (table or re.search(r"(?m)^\[(tool:)?pytest\]", inis)):
            return None
        paths = table.get("testpaths") or value_at(table, "ini_options.testpaths")
        listed = re.findall(r"(?m)^testpaths *[=:](.*(?:\n[ \t]+.*)*)", inis)
        return as_strings(paths) or " ".join([paths] if isinstance(paths, str) else listed).split()

    def test_runner(self) -> str | None:
        """The arguments to `python` that run the tests."""
        if self.requires("pytest(-[\\w-]+)?") or self.uses("pytest", "pytest.ini", "conftest.py"):
            return "-m pytest"
        if "runtests.py" in self.sources:
            return "runtests.py"
        if "django" in text_of(self.root, "manage.py").lower():
            return "manage.py test"
        if not self.tests:
            return None
        if self.installed("pytest"):
            return "-m pytest"
        cases = [name for name in self.tests if "unittest" in text_of(self.root, name)]
        if not cases:
            return "-m pytest" if shutil.which("pytest") else None
        top, inside, _ = cases[0].partition("/")
        loose = inside and top.isidentifier() and f"{top}/__init__.py" not in self.sources
        return f"-m unittest discover -s {top}" if loose else "-m unittest"

    def mypy(self) -> str | None:
        if not self.uses("mypy", "mypy.ini", ".mypy.ini"):
            return None
        inis = "\n".join(text_of(self.root, n) for n in ("mypy.ini", ".mypy.ini", "setup.cfg"))
        section = "".join(re.findall(r"(?ms)^\[mypy\].*?(?=^\[|\Z)", inis))
        keys = {
            *as_table(value_at(self.project, "tool.mypy")),
            *re.findall(r"(?m)^\w+", section),
        }
        if keys & {"files", "packages", "modules"}:
            return self.launch("mypy")
        return self.launch("mypy src" if any(s[:4] == "src/" for s in self.sources) else "mypy .")


class NodeTools:
    def __init__(self, root: Path, top: Path | None = None) -> None:
        self.root = root
        self.package = data_of(root, "package.json")
        self.manager = node_manager(next(filter(has_members, _up_to(root, top)), root))
        scripts = as_table(self.package.get("scripts"))
        self._scripts = {name: body for name, body in scripts.items() if isinstance(body, str)}

    def has(self, package: str) -> bool:
        kinds = ("dependencies", "devDependencies")
        return any(package in as_table(self.package.get(kind)) for kind in kinds)

    def configured(self, pattern: str) -> bool:
        return any(re.match(pattern, entry.name) for entry in entries(self.root))

    def body(self, name: str) -> str:
        """The script, with those that run before it, after it and from it."""
        names = [name] if name in self._scripts else []
        for each in names:
            text = self._scripts[each]
            near = {f"pre{each}", f"post{each}", *_CALLS.findall(text)}
            near.update(" ".join(_CALLS_SEVERAL.findall(text)).split())
            starts = tuple(_CALLS_BY_START.findall(text))
            near.update(other for other in self._scripts if other.startswith(starts))
            names += sorted(near & self._scripts.keys() - set(names))
        return " ; ".join(self._scripts[each] for each in names)

    def script(self, *names: str, running: str = r"\S") -> str | None:
        """The command for the first of these scripts that is fit to be a gate."""
        for name in names:
            body = self.body(name)
            rewrites = any(_REWRITES.search(text) for _, text in self.reach(name))
            if re.search(running, body) and not (rewrites or _UNFIT.search(body)):
                return "npm test" if (self.manager, name) == ("npm", "test") else self._run(name)
        return None

    def reach(self, name: str) -> list[tuple["NodeTools", str]]:
        """This package and those of its workspace that the script calls, with what each runs."""
        if not (_CALLS_MEMBERS.search(body := self.body(name)) and has_members(self.root)):
            return [(self, body)]
        packages = (at for at, x in survey(self.root).items() if at and "package.json" in x.files)
        members = (NodeTools(self.root / folder) for folder in packages)
        return [(self, body), *((x, " ; ".join(map(x.body, body.split()))) for x in members)]

    def _run(self, name: str) -> str:
        return f"{self.manager} run {name}"

    def launch(self, command: str) -> str:
        return f"{_EXEC[self.manager]} {command}"

    def tsc(self) -> str | None:
        if not (self.has("typescript") and (self.root / "tsconfig.json").is_file()):
            return None
        program = "vue-tsc" if self.has("vue-tsc") else "tsc"
        # Without -b, a tsconfig.json that only lists references checks nothing and passes.
        referring = '"references"' in text_of(self.root, "tsconfig.json")
        return self.launch(f"{program} {'-b' if referring else '--noEmit'}")
