import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.api.app.app_wording import in_app_words
from ralph.core.settings import Gate
from ralph.engine.inputs import NoGate


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("It was reached (-n).", "It was reached (`iterations` under [limits] in loop.toml)."),
        (
            "Lift that with --max-cost 10.",
            "Lift that with `cost_usd = 10` under [limits] in loop.toml.",
        ),
        ("Use --sandbox auto.", 'Set `sandbox = "auto"` in loop.toml.'),
        ("If not, pass --known-failures.", "If not, set `known_failures = true` in loop.toml."),
        ("Choose another agent with --agent.", "Choose another agent with `agent` in loop.toml."),
        (
            "If they are needed: --allow a.test --allow b.test:81",
            'If they are needed, set `allow = ["a.test", "b.test:81"]` in loop.toml',
        ),
        ("To redo it, use `ralph task reopen shop 3`.", "To redo it, use Reopen."),
        ("Start it with `ralph run`.", "Start it with Run."),
        (
            str(NoGate([Gate(name="a", run="make test"), Gate(name="b", run="tox")])),
            "There is no gate, so nothing could be verified. Add these under [[gates]] in "
            "loop.toml: 'make test', tox\nTo take the agent's word instead, set "
            "`no_verify = true` in loop.toml.",
        ),
    ],
)
def test_a_message_names_the_apps_controls_and_settings(message, shown):
    assert in_app_words(message) == shown


@pytest.mark.parametrize(
    "message",
    [
        "`pytest -n 4 --timeout 5` is red",
        "It failed:\n| error: use --model or --env",
        "Delete it there: git push origin --delete shop",
        "Try it in `ralph sandbox shell`.",
        "Or start `ralph run` in a terminal, which does that for you.",
    ],
)
def test_other_programs_flags_and_commands_with_no_control_stay(message):
    assert in_app_words(message) == message


@given(
    st.lists(st.sampled_from(["use --review", "`ralph run`", "\n", "(-n)", "`", "a"]), min_size=1)
)
def test_an_agents_words_are_never_reworded(words):
    asked = "? ".join(words) + "!"
    assert in_app_words(f"T1 asks: {asked}", quoted=[asked]) == f"T1 asks: {asked}"
