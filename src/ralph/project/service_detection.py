"""Proposes a project's services, from its compose files, its CI and its dependencies."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ralph.core.settings import Service
from ralph.project.manifests import as_strings, as_table, data_of, survey, text_of
from ralph.project.package_managers import python_requirements
from ralph.project.subprojects import project_folders
from ralph.project.tools import NodeTools, PythonTools
from ralph.system.files import entries

_NAMES = {"postgres": "db", "redis": "redis"}
_PORTS = {"postgres": "5432", "redis": "6379"}
_IMAGES = {
    "postgres": r"postgres(ql)?|postgis|pgvector|timescaledb(-ha)?",
    "redis": r"redis(-stack(-server)?)?|valkey",
}
_DRIVERS = {
    "postgres": r"psycopg\d?(-\w+)?|asyncpg|pg8000|pg|pg-promise|postgres|tokio-postgres"
    r"|github\.com/(lib/pq|jackc/pgx(/v\d+)?)|gorm\.io/driver/postgres",
    "redis": r"(io|aio|django-|channels-)?redis|bull(mq)?|rq"
    r"|github\.com/[\w-]+/(go-)?redis(/v\d+)?",
}
_PREFIXES = {"postgres": r"POSTGRES(?:QL)?|PG|DB|DATABASE|SQL", "redis": "REDIS"}
_URL = re.compile(
    r"(?P<scheme>(?P<preset>postgres|redis)(?:ql)?(?:\+\w+)?)://"
    r"(?:(?P<user>[\w.-]*)(?::[^@\s\"']*)?@)?(?P<host>[\w-]+|127\.0\.0\.1)(?::(?P<port>\d+))?"
    r"(?P<path>/[\w.-]*)?(?![\w.:@$-])"
)
_COMPOSE = re.compile(r"(docker-)?compose([.-][\w.-]+)?\.ya?ml")
_ENV_FILES = (".env.test", ".env.testing", ".env", ".env.example", ".env.sample", ".env.template")
_SETTINGS_FILES = re.compile(r"(conftest|settings|config|database|db|base|test|testing)\.py")


def detect_services(top: Path) -> list[Service]:
    """A PostgreSQL and a Redis, if the project uses them, under the names that it expects."""
    folders = ["", *project_folders(top)]
    in_files: dict[str, str] = {}
    for name in reversed([_join(folder, file) for file in _ENV_FILES for folder in folders]):
        in_files |= _env_file(text_of(top, name))
    used = {
        preset
        for folder in folders
        for name in _dependencies(top / folder)
        for preset, drivers in _DRIVERS.items()
        if re.fullmatch(drivers, name)
    }
    of_servers: dict[str, str] = {}
    of_clients: dict[str, str] = {}
    published: dict[str, int] = {}
    for container in _containers(top):
        image = str(container.get("image", "")).partition("@")[0].rpartition("/")[2]
        kinds = {kind for kind, names in _IMAGES.items() if re.match(rf"({names})(:|$)", image)}
        used |= kinds
        published = {k: port for k in kinds if (port := _published(container, k))} | published
        (of_servers if kinds else of_clients).update(_environment(container, in_files))
    variables = of_clients | in_files | of_servers
    services = (_service(preset, variables, top, folders) for preset in sorted(used))
    return [_on_port(service, published.get(service.preset or "")) for service in services]


def container_ports(top: Path) -> dict[int, str | None]:
    """The ports that compose files and CI publish, each with its image, unless it is built."""
    return {
        port: None if "build" in container else str(container.get("image", "")) or None
        for container in _containers(top)
        for port, _ in _ports_of(container)
    }


def _published(container: Mapping[str, Any], preset: str) -> int | None:
    """The host's port for the container's server, unless it is the usual one."""
    usual = int(_PORTS[preset])
    return next((outer for outer, inner in _ports_of(container) if inner == usual != outer), None)


def _ports_of(container: Mapping[str, Any]) -> Iterator[tuple[int, int]]:
    """Each port of the host that the container publishes, with its own."""
    ports = container.get("ports")
    tables = map(as_table, ports if isinstance(ports, list) else ())
    for text in (*as_strings(ports), *(f"{x.get('published')}:{x.get('target')}" for x in tables)):
        found = re.search(r"(?:^|:)(\d{1,5}):(\d{1,5})(/tcp)?$", _expanded(text, {}))
        if found and _is_sound("PORT", found[1]):
            yield int(found[1]), int(found[2])


def _on_port(service: Service, published: int | None) -> Service:
    """Tests that work in the checkout use the published port, and may have it in their code."""
    follows = any("{port}" in value for value in service.env.values())
    return service if service.port or follows else service.model_copy(update={"port": published})


def _service(preset: str, found: Mapping[str, str], top: Path, folders: list[str]) -> Service:
    env = {
        name: ours for name, value in found.items() if (ours := _pointed_here(preset, name, value))
    }
    if preset != "postgres":
        return Service(name=_NAMES[preset], preset="redis", env=dict(sorted(env.items())))
    port = None
    for key, value in _written_in_code(top):
        if key == "PORT":
            port = port or (None if value == _PORTS[preset] else int(value))
        elif value not in ("postgres", *(env[name] for name in env if name.endswith(key))):
            names = (f"POSTGRES_{n}_{key}".replace("_1_", "_") for n in range(1, len(env) + 2))
            env[next(name for name in names if name not in env)] = value
    steps = filter(None, (_migration(top, folder) for folder in folders))
    return Service(
        name=_NAMES[preset],
        preset="postgres",
        port=port,
        env=dict(sorted(env.items())),
        prepare=next(steps, None),
    )


def _pointed_here(preset: str, name: str, value: str) -> str | None:
    """The variable's value for our server, if it is about one. No password is ever copied."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        return None
    if (url := _URL.match(value)) and url["preset"] == preset:
        login = f"{url['user']}:postgres@" if url["user"] and preset == "postgres" else ""
        return f"{url['scheme']}://{login}127.0.0.1:{{port}}{url['path'] or ''}"
    part = re.fullmatch(rf"(?:\w+_)?(?:{_PREFIXES[preset]})_?([A-Z]+)", name)
    match part and part[1]:
        case "HOST" | "HOSTNAME" | "SERVER":
            return "127.0.0.1"
        case "PORT":
            return "{port}"
        case "PASSWORD" | "PASS" if preset == "postgres":
            return "postgres"
        case "USER" | "USERNAME" | "DB" | "NAME" | "DATABASE" if preset == "postgres":
            return value if re.fullmatch(r"[\w.-]+", value) else None
    return None


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}".lstrip("/")


def _env_file(text: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in re.findall(r"(?m)^\s*(?:export +)?(\w+) *= *[\"']?([^\s\"']*)", text):
        found[name] = _expanded(value, found)
    return found


def _expanded(value: str, known: Mapping[str, str]) -> str:
    """Fill in ${NAME}, ${NAME:-default} and ${NAME?message}, as compose does."""
    pattern = r"\$\{(\w+)(?::?-([^}]*)|:?\?[^}]*)?\}"
    return re.sub(pattern, lambda found: known.get(found[1]) or found[2] or "", value)


def _containers(top: Path) -> Iterator[dict[str, Any]]:
    """Each service of a compose file, and each job and service of a GitHub workflow."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    near = [f for f in survey(top) if not f or f in ("docker", "dev", "infra", "deploy")]
    folders = dict.fromkeys((*near, *project_folders(top), ".devcontainer"))
    names = [_join(f, e.name) for f in folders for e in entries(top / f) if _COMPOSE.match(e.name)]
    names += [f".github/workflows/{entry.name}" for entry in entries(top / ".github/workflows")]
    for name in (name for name in names if "prod" not in name.rpartition("/")[2]):
        try:
            data = as_table(YAML(typ="base", pure=True).load(text_of(top, name)))
        except (YAMLError, RecursionError, TypeError):
            continue
        jobs = map(as_table, as_table(data.get("jobs")).values())
        for holder in (holder for holder in (data, *jobs) if holder.get("services")):
            yield from map(as_table, as_table(holder["services"]).values())
            steps = holder.get("steps")
            yield from map(as_table, [holder, *(steps if isinstance(steps, list) else ())])


def _environment(container: Mapping[str, Any], known: Mapping[str, str]) -> dict[str, str]:
    given = container.get("environment") or container.get("env")
    pairs = [line.partition("=")[::2] for line in as_strings(given)] + [*as_table(given).items()]
    texts = ((str(name), value) for name, value in pairs if isinstance(value, str))
    return {name: filled for name, value in texts if (filled := _expanded(value, known))}


def _dependencies(folder: Path) -> set[str]:
    package = data_of(folder, "package.json")
    names = {*as_table(package.get("dependencies")), *as_table(package.get("devDependencies"))}
    names |= {*re.findall(r"(?m)^(?:require)?\s+(\S+) v\S+$", text_of(folder, "go.mod"))}
    names |= {*as_table(data_of(folder, "Cargo.toml").get("dependencies"))}
    return names | python_requirements(folder) | ({"pg"} if _uses_prisma(folder) else set())


def _uses_prisma(folder: Path) -> bool:
    return bool(re.search(r'provider\s*=\s*"postgres', text_of(folder, "prisma/schema.prisma")))


def _written_in_code(top: Path) -> Iterator[tuple[str, str]]:
    """The users, databases and ports that Python settings spell out, and no variable changes."""
    for folder, listing in survey(top).items():
        for name in filter(_SETTINGS_FILES.fullmatch, listing.files):
            text = text_of(top, _join(folder, name))
            for url in (url for url in _URL.finditer(text) if url["preset"] == "postgres"):
                parts = {"USER": url["user"], "DB": (url["path"] or "")[1:], "PORT": url["port"]}
                yield from ((key, value) for key, value in parts.items() if _is_sound(key, value))
            for table in re.findall(r"backends\.postg[^{}]*", text):  # Django's DATABASES
                for key, value in re.findall(r"(NAME|USER|PORT)[\"']: *[\"']([\w.-]+)[\"']", table):
                    if _is_sound(key, value):
                        yield key.replace("NAME", "DB"), value


def _is_sound(key: str, value: str | None) -> bool:
    return bool(value and (key != "PORT" or (value.isdecimal() and 0 < int(value[:6]) < 65536)))


def _migration(top: Path, folder: str) -> str | None:
    """The command that makes the tables, if the tests expect to find them made."""
    here, command = top / folder, None
    if (here / "alembic.ini").is_file():
        tools = PythonTools(here, top)
        fixtures = (name for name in tools.sources if name.endswith("conftest.py"))
        code = "\n".join(text_of(here, name) for name in fixtures)
        if not re.search(r"(?m)^[^#]*(create_all|alembic|upgrade)", code):
            command = tools.launch("alembic upgrade head")
    elif _uses_prisma(here) and (here / "prisma/migrations").is_dir():
        command = NodeTools(here, top).launch("prisma migrate deploy")
    return f"cd {shlex.quote(f'./{folder}')} && {command}" if command and folder else command
