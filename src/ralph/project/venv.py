"""Makes a small virtual environment in the workspace that sees the user's packages.

pip and uv write only to the environment that they run in, so the user's stays as it is.
"""

import ast
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from ralph.project.manifests import data_of, text_of, value_at
from ralph.project.package_managers import project_name
from ralph.project.placed_files import PathMapper
from ralph.project.python_environment import Environment
from ralph.system.files import entries, make_executable, remove

_PYTHON_SCRIPT = re.compile(rb"#!.*python.*\n|#!/bin/sh\n'''exec' .*python.*\n' '''.*\n")
_OURS = re.compile(r"(python|pypy)[\d.]*t?|(de)?activate.*", re.IGNORECASE)
_PIP = b"import sys\nfrom pip._internal.cli.main import main\nsys.exit(main())\n"
_SOURCE_FOLDERS = ("src", "", "lib", "python")


def make_venv(
    users_env: Environment, checkout: Path, workspace: Path, folder: str, views: Path
) -> list[str]:
    """Make `folder`/.venv in the workspace. Gives the paths outside that it relies on."""
    venv = workspace / folder / ".venv"
    major, minor, _ = users_env.version.split(".")
    threaded = "t" if users_env.python.name.endswith(f".{minor}t") else ""
    site, scripts = venv / f"lib/python{major}.{minor}{threaded}/site-packages", venv / "bin"
    site.mkdir(parents=True)
    scripts.mkdir()
    (venv / "lib64").symlink_to("lib")
    (venv / ".gitignore").write_text("*\n")
    config = f"home = {users_env.python.parent}\ninclude-system-site-packages = false\n"
    (venv / "pyvenv.cfg").write_bytes(os.fsencode(f"{config}version = {users_env.version}\n"))
    for name in ("python", f"python{major}", f"python{major}.{minor}"):
        (scripts / name).symlink_to(users_env.python)
    activate = f"export VIRTUAL_ENV={shlex.quote(str(venv))}\n"
    activate += 'export PATH="$VIRTUAL_ENV/bin:$PATH"\ndeactivate() { :; }\n'
    (scripts / "activate").write_bytes(os.fsencode(activate))
    _copy_programs(users_env, scripts)
    lines, outside = path_lines(users_env, checkout, workspace, folder, site, views)
    # The name sorts last, so that whatever is installed here later goes first on sys.path.
    (site / "zz_lent.pth").write_bytes(os.fsencode("\n".join(lines) + "\n"))
    used = users_env.prefix, users_env.base, users_env.python, *users_env.sites, *users_env.scripts
    return [*outside, *map(str, used)]


def _copy_programs(users_env: Environment, scripts: Path) -> None:
    # A shebang can't hold a space. These lines are a command to sh and a string to Python.
    python = shlex.quote(str(scripts / "python"))
    header = os.fsencode(f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n")
    # Even where the user has no pip, or the next one on PATH would install into its own Python.
    programs = {"pip": header + _PIP, "pip3": header + _PIP}
    for path in _programs(users_env):
        if path.name in programs or _OURS.fullmatch(path.name):
            continue
        with path.open("rb") as file:
            start = file.read(4096)
            if shebang := _PYTHON_SCRIPT.match(start):
                programs[path.name] = header + start[shebang.end() :] + file.read()
            else:  # not a link, which an installer might write through
                programs[path.name] = os.fsencode(
                    f'#!/bin/sh\nexec {shlex.quote(str(path))} "$@"\n'
                )
    for name, script in programs.items():
        (scripts / name).write_bytes(script)
        make_executable(scripts / name)


def _programs(users_env: Environment) -> list[Path]:
    if (users_env.prefix / "pyvenv.cfg").is_file():
        paths = [Path(entry) for entry in entries(users_env.prefix / "bin")]
    else:  # its folder is shared with the system's programs
        paths = [
            folder / name
            for info in users_env.distributions().values()
            for name in re.findall(r"(?m)^([\w.-]+) *=", text_of(info, "entry_points.txt"))
            for folder in users_env.scripts
        ]
    return [path for path in paths if path.is_file() and os.access(path, os.R_OK | os.X_OK)]


def path_lines(
    users_env: Environment, checkout: Path, workspace: Path, folder: str, site: Path, views: Path
) -> tuple[list[str], list[str]]:
    """The lines of a .pth file for `site`, and the paths outside the workspace that they use."""
    name = project_name(checkout / folder)
    origins, roots, stale = [checkout], [], set()
    for distribution, info in users_env.distributions().items():
        url = str(value_at(data_of(info, "direct_url.json"), "url"))
        source = Path(unquote(url[7:])).resolve() if url.startswith("file:///") else None
        if source and source.is_relative_to(checkout) and not source.is_relative_to(info.parent):
            home = source
        elif distribution == name:
            home = checkout / folder
            if source and not folder and project_name(source) == name:
                origins.append(source)  # installed from another worktree or clone
        else:
            continue
        for root, module in _installed_copies(info, home):
            roots.append(root)
            stale.add(info.parent / module)
    if name and (checkout / folder / "src").is_dir() and name not in users_env.distributions():
        roots.append(checkout / folder / "src")

    staying = tuple(
        path for path in (users_env.prefix, *users_env.sites) if not checkout.is_relative_to(path)
    )
    move = PathMapper(tuple(origins), workspace, staying)
    lines = [_on_path(move(str(root))) for root in dict.fromkeys(roots)]
    remove(views)
    for number, users_site in enumerate(users_env.sites):
        lines.append(_on_path(move(str(_without(stale, users_site, views / str(number))))))
        lines += _redirected(users_site, site, move)
    if users_env.pip_wheel and "pip" not in users_env.distributions():
        lines.append(_on_path(move(str(users_env.pip_wheel))))
    return lines, move.outside


def _installed_copies(info: Path, home: Path) -> Iterator[tuple[Path, str]]:
    """For a plain install of the project in `home`: each top module, and where its source is."""
    project = data_of(home, "pyproject.toml")
    named = value_at(project, "tool.setuptools.package-dir.")
    folders = (named, *_SOURCE_FOLDERS) if isinstance(named, str) else _SOURCE_FOLDERS
    modules = re.findall(r"(?m)^(\w+(?:\.py(?=,)|(?=/)))", text_of(info, "RECORD"))
    for module in sorted(set(modules) - {"__pycache__"}):
        if found := [home / folder for folder in folders if (home / folder / module).exists()]:
            yield found[0], module


def _without(stale: set[Path], site: Path, view: Path) -> Path:
    """Return a view of `site` without the project's own modules, which a candidate may delete."""
    hidden = {
        path.name
        for path in stale
        if path.parent == site and (path.is_file() or (path / "__init__.py").exists())
    }  # a namespace package is shared with other distributions, and stays
    if not hidden:
        return site
    view.mkdir(parents=True)
    for entry in entries(site):
        if entry.name not in hidden:
            (view / entry.name).symlink_to(entry.path)
    return view


def _redirected(users_site: Path, site: Path, move: PathMapper) -> Iterator[str]:
    """Repeat the user's .pth files. Python reads those only in an environment's own folder."""
    for entry in entries(users_site):
        if entry.name.endswith(".egg-link"):
            # Its scripts need the metadata, which sits beside the source and is ignored by git.
            for info in Path(text_of(users_site, entry.name).partition("\n")[0]).glob("*.egg-info"):
                shutil.copytree(info, site / info.name, dirs_exist_ok=True)
        if not entry.name.endswith(".pth") or entry.name.endswith("-nspkg.pth"):
            continue
        for line in text_of(Path(entry).resolve().parent, Path(entry).resolve().name).splitlines():
            if line.startswith(("import ", "import\t")):
                for module in re.findall(r"\bimport\s+(\w+)", line):
                    if finder := _moved_code(text_of(users_site, f"{module}.py"), move):
                        (site / f"{module}.py").write_text(finder, encoding="utf-8")
                yield (_moved_code(line, move) or line).replace("\n", "; ")
            elif line.strip() and not line.startswith("#"):
                path = users_site / line.rstrip()
                if path.name.startswith("__editable__.") and path.parent.name == "build":
                    home = path.parent.parent  # setuptools' strict mode: links to the source
                    path = home / "src" if (home / "src").is_dir() else home
                yield _on_path(move(str(path)))


def _moved_code(code: str, move: PathMapper) -> str | None:
    """The code with the paths in its strings moved; None if none of them moves."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError):
        return None
    before = ast.dump(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = move(node.value)
    return ast.unparse(tree) if ast.dump(tree) != before else None


def _on_path(path: str) -> str:
    """Write a .pth line in ASCII. Before 3.13, Python reads them in the locale's encoding."""
    plain = path.isascii() and path.isprintable() and path == path.rstrip()
    return path if plain else f"import sys; sys.path.append({os.fspath(path)!a})"
