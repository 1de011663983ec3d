import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph import prompts
from ralph.core.proof import CriterionAnswer
from ralph.judge.review_answer import (
    ReviewerAnswer,
    ReviewFinding,
    parse_review,
    without_verdict_tags,
)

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


CRITERIA = ("It adds", "It rounds")


def answer(*lines, verdict=PASS):
    tags = "".join(f"<criterion>{line}</criterion>\n" for line in lines)
    return parse_review(tags + verdict, CRITERIA)


@pytest.mark.parametrize(
    "line", ["2 MET: ran it", "2. met - ran it", "\n#2: **Met:** ran\nit ", "2 **MET** ran it"]
)
def test_each_criterion_is_answered_with_how_it_was_checked(line):
    both = CriterionAnswer("It adds", True, "read it"), CriterionAnswer("It rounds", True, "ran it")
    assert answer(line, "1 MET: read it", "3 UNMET: no such") == ReviewerAnswer(True, (), both)


def test_a_verdict_alone_still_passes():
    assert answer() == ReviewerAnswer(True)


@pytest.mark.parametrize("verdict", [PASS, FAIL])
@pytest.mark.parametrize("word", ["UNMET", "not met"])
def test_an_unmet_criterion_is_a_finding_whatever_the_verdict(word, verdict):
    said = answer("1 MET: ran it", f"2 {word}: gave 2.5 <command>./r</command>", verdict=verdict)
    assert not said.passed
    assert said.findings == (ReviewFinding("Not met: It rounds\ngave 2.5", "./r"),)
    assert said.criteria[1] == CriterionAnswer("It rounds", False, "gave 2.5")


@pytest.mark.parametrize("rest", [["2 UNCHECKED: needs a phone"], ["2 PARTLY: hm"], []])
def test_a_pass_with_a_criterion_left_open_confirms_and_refutes_nothing(rest):
    said = answer("1 MET: ran it", *rest)
    assert (said.passed, said.findings) == (False, ())
    assert said.criteria[1].how.startswith("not checked: ")


def test_remarks_hold_nothing_back():
    said = parse_review(f"<remark>It is\nslow.</remark><finding>A nit.</finding>\n{PASS}")
    assert said == ReviewerAnswer(True, remarks=("It is slow.", "A nit."))


def test_an_echo_of_the_prompts_forms_answers_no_criterion():
    echo = prompts.text("review-criteria") + without_verdict_tags("<criterion>1 MET: x</criterion>")
    assert parse_review(f"{echo}\n{PASS}", CRITERIA).criteria == ()


_PIECES = ["<criterion>", "</criterion>", "<remark>", "<command>", "1", "2", " MET", " UNMET", ":"]


@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=3)), st.sampled_from([PASS, FAIL]))
def test_no_answer_passes_with_a_fault_or_fails_without_one(pieces, verdict):
    if said := parse_review("".join(pieces) + "\n" + verdict, CRITERIA):
        assert len(said.criteria) in (0, 2)
        assert not said.passed or (not said.findings and all(one.met for one in said.criteria))
        assert verdict == PASS or said.findings
