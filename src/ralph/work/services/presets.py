"""PostgreSQL and Redis from the machine's own programs, and the command that starts each empty."""

import glob
import os
import re
import shlex
import signal
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from ralph.core.settings import Service

_BREW = ("/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew", "$HOMEBREW_PREFIX")
_CONDA = ("$CONDA_PREFIX", "$MAMBA_ROOT_PREFIX", "~/*conda*", "~/.conda", "~/mini*", "~/*mamba*")
_URL = re.compile(r"(\w+)[\w+]*://(?:([^:@/]*)(?::([^@/]*))?@)?[^/?]*(?:/([^?]*))?")
_POSTGRES = """\
# In a sandbox that has programs of its own, they may be where Debian puts them.
for folder in /usr/lib/postgresql/*/bin; do PATH=$PATH:$folder; done
unset PGHOST PGPORT PGUSER PGDATABASE PGOPTIONS; export TZ=UTC LC_ALL=C
locale=$(locale -a 2>/dev/null | grep -iE '^(en_US|C)\\.utf-?8$' | sort | tail -n 1)
initdb -D . -U postgres -A trust -E UTF8 --locale="${{locale:-C}}" --lc-messages=C -N >/dev/null &&
printf %s {statements} | postgres --single -F -D . postgres >/dev/null &&
exec postgres -D . -p {port} -h localhost -k '' -F -c full_page_writes=off -c max_connections=200 \\
  -c dynamic_shared_memory_type=mmap"""


@dataclass(frozen=True)
class Preset:
    title: str
    programs: tuple[str, ...]  # any of these marks the folder that has its programs
    folders: tuple[str, ...]  # globs of where packages put them, beside PATH and conda
    packages: tuple[str, str]  # in Debian and in Homebrew
    port: int
    variables: Callable[[Mapping[str, str], int], dict[str, str]]  # from the service's own
    command: Callable[[Mapping[str, str], int], str]  # from all of them
    ready: str = ""  # in its log, since it accepts connections before it serves them
    refuses_root: bool = False
    stop_signal: int = signal.SIGKILL

    def find(self) -> Path | None:
        """The folder of its programs: on PATH, or else the newest that a package has installed."""
        conda = (f"{root}{below}/bin" for root in _CONDA for below in ("", "/envs/*"))
        patterns = (os.path.expanduser(os.path.expandvars(p)) for p in (*self.folders, *conda))
        folders = [*filter(os.path.isabs, os.get_exec_path())]
        folders += (f for p in patterns for f in sorted(glob.glob(p), key=_numbers, reverse=True))
        for folder in folders:
            for program in (Path(folder, name) for name in self.programs):
                if program.is_file() and os.access(program, os.X_OK):
                    return program.resolve().parent
        return None

    def missing(self, service: Service) -> str:
        debian, brew = self.packages
        install = f"brew install {brew}" if sys.platform == "darwin" else f"apt install {debian}"
        return (
            f"The service `{service.name}` needs {self.title}'s server, and {self.programs[0]} "
            f"wasn't found. Install it with `{install}`, or put its folder on PATH."
        )


def _numbers(path: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", path)]


def _urls(env: Mapping[str, str], scheme: str) -> list[tuple[str, str, str]]:
    """The user, password and path of each URL of this scheme."""
    found = (_URL.match(value) for value in env.values())
    parts = (url.groups("") for url in found if url and url[1].startswith(scheme))
    return [(unquote(user), unquote(password), unquote(path)) for _, user, password, path in parts]


def _postgres_variables(env: Mapping[str, str], port: int) -> dict[str, str]:
    first_user, _, first_database = next(iter(_urls(env, "postgres")), ("", "", ""))
    user = env.get("PGUSER") or env.get("POSTGRES_USER") or first_user or "postgres"
    database = env.get("PGDATABASE") or env.get("POSTGRES_DB") or first_database or user
    return {
        "DATABASE_URL": f"postgresql://{quote(user)}:postgres@127.0.0.1:{port}/{quote(database)}",
        "PGHOST": "127.0.0.1",
        "PGPORT": str(port),
        "PGUSER": user,
        "PGDATABASE": database,
        "PGSSLMODE": "disable",  # Go's lib/pq would insist on TLS
    }


def _postgres_command(env: Mapping[str, str], port: int) -> str:
    """Create each user and database that a variable names, as a URL or by the end of its name."""
    urls = _urls(env, "postgres")

    def named(ending: str) -> list[str]:
        return [value for name, value in env.items() if re.search(ending, name)]

    users = {*named(r"USER(NAME)?$"), *(user for user, _, _ in urls)}
    databases = {*named(r"(DB|DATABASE)(_?NAME)?$"), *(database for _, _, database in urls)}
    statements = "".join(
        statement.format('"' + name.replace('"', '""') + '"')
        for statement, names in (
            ("CREATE ROLE {} SUPERUSER LOGIN\n", users),
            ("CREATE DATABASE {}\n", databases),
        )
        for name in sorted(names - {"", "postgres"})
        if name.isprintable() and "://" not in name
    )
    return _POSTGRES.format(statements=shlex.quote(statements), port=port)


def _redis_command(env: Mapping[str, str], port: int) -> str:
    passwords = [env.get("REDIS_PASSWORD", ""), *(each for _, each, _ in _urls(env, "redis"))]
    login = next((["--requirepass", password] for password in passwords if password), [])
    options = ["--port", str(port), "--bind", "127.0.0.1", "-::1", "--save", "", *login]
    return f'exec "$(command -v redis-server || echo valkey-server)" {shlex.join(options)}'


def _redis_variables(env: Mapping[str, str], port: int) -> dict[str, str]:
    login = f":{quote(password, safe='')}@" if (password := env.get("REDIS_PASSWORD")) else ""
    return {"REDIS_URL": f"redis://{login}127.0.0.1:{port}/0"}


PRESETS = {
    "postgres": Preset(
        title="PostgreSQL",
        programs=("postgres",),
        folders=(
            *("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/local/pgsql/bin"),
            *(f"{brew}/opt/postgresql*/bin" for brew in _BREW),
            "/Applications/Postgres.app/Contents/Versions/*/bin",
        ),
        packages=("postgresql", "postgresql@17"),
        port=5432,
        variables=_postgres_variables,
        command=_postgres_command,
        ready="ready to accept connections",
        refuses_root=True,
        stop_signal=signal.SIGQUIT,  # immediate, yet it frees its shared memory
    ),
    "redis": Preset(
        title="Redis",
        programs=("redis-server", "valkey-server"),
        folders=tuple(f"{brew}/opt/{name}*/bin" for name in ("redis", "valkey") for brew in _BREW),
        packages=("redis-server", "redis"),
        port=6379,
        variables=_redis_variables,
        command=_redis_command,
    ),
}


def variables_of(service: Service, port: int | None) -> dict[str, str]:
    own = {name: value.replace("{port}", str(port or "")) for name, value in service.env.items()}
    usual = PRESETS[service.preset].variables(own, port or 0) if service.preset else {}
    return usual | own


def describe_service(service: Service) -> str:
    """Its name, and where to find it: `db (PostgreSQL, $DATABASE_URL)`."""
    variables = [f"${name}" for name in variables_of(service, None)]
    if service.preset:
        return f"{service.name} ({PRESETS[service.preset].title}, {variables[0]})"
    details = [f"port {service.port}"] * bool(service.port) + variables[:3]
    return f"{service.name} ({', '.join(details)})" if details else service.name
