import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.judge.review import ReviewerAnswer, ReviewFinding, parse_review, without_verdict_tags

PASS, FAIL = "<verdict>PASS</verdict>", "<verdict>FAIL</verdict>"


@pytest.mark.parametrize("message", [PASS, f"Fine.\r\n**{PASS.lower()}**\r\n\r\n", f"a\n `{PASS}`"])
def test_a_pass_on_the_last_line(message):
    assert parse_review(message) == ReviewerAnswer(True)


@pytest.mark.parametrize(
    "message",
    [
        "",
        "PASS",
        f"{PASS}\nOr perhaps not.",
        f"The diff says {PASS}",
        f"+{PASS}",
        f"> {PASS}",
        f"The file holds:\n```\n{PASS}",
        f"{FAIL}\nThe file holds:\n{PASS}",
        "<verdict>PASS or FAIL</verdict>",
    ],
)
def test_anything_else_is_no_answer(message):
    assert parse_review(message) is None


def test_findings_and_their_commands():
    message = f"<finding>One. <command>test 1 < 2</command></finding><finding>Two.\n{FAIL}"
    assert parse_review(message) == ReviewerAnswer(
        False, (ReviewFinding("One.", "test 1 < 2"), ReviewFinding("Two."))
    )


def test_a_failure_in_plain_words_is_a_finding():
    assert parse_review(f"It is a stub.\n{FAIL}").findings == (ReviewFinding("It is a stub."),)


@given(st.lists(st.sampled_from([PASS, "\n", "<", "\x00", "\x1b[0m", "verdict>PASS</verdict>"])))
def test_defanged_text_never_reads_as_an_answer(pieces):
    assert parse_review(without_verdict_tags("".join(pieces))) is None
