import json
import os
import subprocess

import pytest

from ralph.core.reply import Usage
from support.parts import until, write


def run(session):
    env = {**os.environ, **session.env}
    done = subprocess.run(session.argv, input=session.stdin, env=env, capture_output=True)
    session.feed(done.stdout)
    session.feed_stderr(done.stderr)
    return session.reply(done.returncode, False)


def test_it_gets_the_prompt_the_model_and_arguments_as_they_are(start):
    command = {"agent_cmd": 'cat; printf " %s" "$RALPH_MODEL"'}
    reply = run(start("custom", command, model="m", args=("a  b", "$(false);")))
    assert (reply.message, reply.usage, reply.failure) == ("Go m a  b $(false);", Usage(), None)


@pytest.mark.parametrize(
    ("command", "reason"),
    [("echo bad >&2; exit 3", "status 3: bad"), ("no-such-program", "command was not found")],
)
def test_a_failing_command_is_a_crash_that_keeps_its_message(start, command, reason):
    session = start("custom", {"agent_cmd": f"echo said; {command}"})
    reply = run(session)
    assert (reply.message, reply.failure.kind) == ("said", "crash")
    assert reason in reply.failure.message
    assert session.reply(-15, True).failure is None


def test_usage_is_read_while_it_runs_and_never_falls(start, tmp_path):
    session = start("custom", {"agent_cmd": "true"})
    assert session.env["RALPH_USAGE_FILE"] == str(tmp_path / "usage.json")
    report = {"model": "gpt-4.1", "input_tokens": 1000, "output_tokens": 100}
    write(tmp_path, {"usage.json": json.dumps(report)})
    until(lambda: session.usage() == Usage(1100, 0.0028), "the usage is read")
    for later in ('{"tok', '{"tokens": 1, "cost_usd": -1}', '{"cost_usd": NaN}'):
        write(tmp_path, {"usage.json": later})
        assert session.reply(0, False).usage == Usage(1100, 0.0028)
    write(tmp_path, {"usage.json": '{"tokens": 2000, "cost_usd": 0.5}'})
    assert session.reply(0, False).usage == Usage(2000, 0.5)


def test_a_named_agent_has_its_variables_hosts_and_script(start, tmp_path):
    write(tmp_path, {"agent.sh": "", "data": ""})
    mine = {"run": f"sh {tmp_path}/agent.sh {tmp_path}/data", "env": "KEY", "hosts": "a.example"}
    session = start("MINE", {"agents": {"Mine": mine}})
    assert (session.pass_env, session.hosts) == (("KEY",), ("a.example",))
    assert [path.name for path in session.readable if tmp_path in path.parents] == ["agent.sh"]
