import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.suites.output import Metric, OutputLines, parse_number


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1 234", 1234),
        ("0,125", 0.125),
        ("12.", 12),
        ("nan", None),
        ("1e999", None),
        ("1.2.3", None),
    ],
)
def test_numbers_as_tools_print_them(text, number):
    assert parse_number(text) == number


@given(st.integers(-(10**12), 10**12), st.integers(1, 30), st.sampled_from([0, 65_510, 200_000]))
def test_the_last_match_counts_however_the_output_is_cut(number, step, padding):
    lines, metric = OutputLines(), Metric(r"errors:\s+(\S+)")
    data = f" errors: \x1b[31m{number:,}\x1b[0m\r\n".encode()
    pieces = [data[at : at + step] for at in range(0, len(data), step)]
    for piece in (b"errors: 7\n", b"x" * padding, *pieces, b"y" * padding):
        metric.feed(lines.take(piece))
    assert metric.value(lines.rest()) == number


def test_a_gates_metric(gate):
    settings = {"metric": r"(\d+)%", "at_least": 95}
    assert gate("printf '10%%\\n20%%'", **settings).probe.metric() == 20
    assert gate("echo none", **settings).probe.metric() is None
