import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph.api.starting.loop_file import loop_file
from ralph.config import BadSetting, parse_settings
from ralph.core.settings import Settings
from ralph.project import detect_services
from ralph.work.services.presets import PRESETS, variables_of
from support.parts import write

COMPOSE = """\
x-env: &env {POSTGRES_USER: "${POSTGRES_USER?unset}", POSTGRES_PASSWORD: hunter2}
services:
  db:
    image: docker.io/library/postgres:17
    environment: *env
  queue: {image: "valkey/valkey"}
  metrics: {image: prometheus/postgres-exporter}
  api:
    environment: [POSTGRES_SERVER=db, "POSTGRES_DB=${NAME:-shop}", "BROKER=redis://queue:6379/1"]
"""
WORKFLOW = """\
jobs:
  test:
    services: {pg: {image: postgis/postgis}}
    steps:
      - env: {TEST_URL: "postgres://ci:${{ secrets.PASSWORD }}@x.example.com/ci", DB_PORT: 5432}
"""
DJANGO = """DATABASES = {"default": {
    "ENGINE": "django.db.backends.postgresql", "NAME": "site", "USER": "me", "PORT": "5433"}}"""
CASES = {
    "nothing": ({"requirements.txt": "flask\nredis-mock\n", "compose.yml": "services: [}"}, {}),
    "compose": (
        {"docker-compose.yml": COMPOSE, ".env": "\ufeffexport POSTGRES_USER='app'\r\n"},
        {
            "postgres": {
                "env": {
                    "POSTGRES_USER": "app",
                    "POSTGRES_DB": "shop",
                    "POSTGRES_PASSWORD": "postgres",
                    "POSTGRES_SERVER": "127.0.0.1",
                }
            },
            "redis": {"env": {"BROKER": "redis://127.0.0.1:{port}/1"}},
        },
    ),
    "CI": ({".github/workflows/ci.yml": WORKFLOW}, {"postgres": {"env": {"DB_PORT": "{port}"}}}),
    "a driver, a URL and migrations": (
        {
            "api/requirements.txt": "asyncpg>=0.29\n",
            "api/alembic.ini": "",
            "api/.env.example": "DATABASE_URL=postgresql+asyncpg://u:hunter2@localhost:5432/d\n",
        },
        {
            "postgres": {
                "env": {"DATABASE_URL": "postgresql+asyncpg://u:postgres@127.0.0.1:{port}/d"},
                "prepare": "cd ./api && alembic upgrade head",
            }
        },
    ),
    "tests that make their own tables": (
        {"requirements.txt": "psycopg2-binary", "alembic.ini": "", "conftest.py": "m.create_all()"},
        {"postgres": {}},
    ),
    "Django's settings": (
        {"requirements.txt": "psycopg[binary]\n", "site/settings.py": DJANGO},
        {"postgres": {"port": 5433, "env": {"POSTGRES_DB": "site", "POSTGRES_USER": "me"}}},
    ),
    "published ports": (
        {
            "compose.yml": "services:\n"
            "  a: {image: postgres, ports: ['127.0.0.1:${P:-5433}:5432']}\n"
            "  b: {image: redis, ports: [{published: 6380, target: 6379}, 8001:8001]}\n"
        },
        {"postgres": {"port": 5433}, "redis": {"port": 6380}},
    ),
    "Node and Go": (
        {
            "package.json": '{"dependencies": {"ioredis": "5"}}',
            "api/go.mod": "require (\n\tgithub.com/jackc/pgx/v5 v5.5.0\n)\n",
        },
        {"postgres": {}, "redis": {}},
    ),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_services_are_proposed_under_the_names_that_the_project_uses(tmp_path, files, expected):
    write(tmp_path, files)
    found = {
        each.preset: each.model_dump(exclude_defaults=True, exclude={"name", "preset"})
        for each in detect_services(tmp_path)
    }
    assert found == expected


def saved(services):
    text = loop_file({"goal": "Work"}, [], None, services)
    return list(Settings.model_validate(parse_settings(text, "loop.toml")).services), text


PIECES = ("services:", "\n ", "\n  ", "- ", "image: redis", "env:", "DB_USER", "=", "${", "}", "*a")
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join)


@settings(max_examples=15)
@given(TEXTS)
def test_any_file_gives_services_that_loop_toml_can_hold(text):
    with tempfile.TemporaryDirectory() as folder:
        names = ("compose.yaml", ".env", "conftest.py")
        write(folder, {**dict.fromkeys(names, text), "compose.test.yml": COMPOSE})
        services = detect_services(Path(folder))
    assert saved(services)[0] == services


def test_a_server_is_found_in_conda_and_one_that_is_missing_is_only_a_comment(
    tmp_path, monkeypatch
):
    write(tmp_path, {"requirements.txt": "redis", "conda/bin/valkey-server": ""})
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("MAMBA_ROOT_PREFIX", raising=False)
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))
    services, text = saved(detect_services(tmp_path))
    assert services == []
    assert '# preset = "redis"' in text
    (tmp_path / "conda/bin/valkey-server").chmod(0o755)
    assert PRESETS["redis"].find() == tmp_path / "conda/bin"


def test_variables_keep_their_case_and_follow_the_port():
    text = '[[Services]]\nName = "db"\nPRESET = " PostgreSQL"\nenv = { Db_Port = "{port}", N = 1 }'
    [service] = Settings.model_validate(parse_settings(text, "loop.toml")).services
    variables = variables_of(service, 6000)
    assert (variables["Db_Port"], variables["N"]) == ("6000", "1")
    assert variables["DATABASE_URL"] == "postgresql://postgres:postgres@127.0.0.1:6000/postgres"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[services]\nname = "a"', "1: services: write each service under [[services]]"),
        ('[[services]]\nname = "a"', "1: services: give exactly one of preset and run"),
        ('[[services]]\nname = "a"\npreset = "mysql"', "3: services.preset: should be 'postgres'"),
        ('[[services]]\nname = "a"\nrun = "x"\nprot = 1', "4: services.prot: no such setting; did"),
        ('[[services]]\nname = "a"\nrun = "x"\nenv = ["A"]', "4: services.env: write it like"),
        ('[[services]]\nname = "a"\nrun = "x"\nreset = "y"', "move it above the first [table]"),
        ('[[services]]\nname = "a"\nrun = "x"\n' * 2, "two services have the name 'a'"),
        ('[[gates]]\nname = "a"\nrun = "x"\nfolder = "a/../.."', "4: gates.folder: write a path"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, said):
    with pytest.raises(BadSetting) as raised:
        parse_settings(text, "loop.toml")
    assert said in str(raised.value)
