import re

from hypothesis import example, given
from hypothesis import strategies as st

from ralph.core.proof import BitingTest, Proof
from ralph.core.results import GateSummary
from ralph.core.tasks import Task
from ralph.engine.commit_message import account_in, commit_message

TASK = Task("T1", "Add coupons")
WORDS = (
    "Closes|fixes|#1|a/b#1|Ralph-Task:|Ralph-Undo:|Co-authored-by:|[skip ci]|---|T2|\n| |\x1b[2J"
)
accounts = st.lists(st.sampled_from([*WORDS.split("|"), "x" * 65])).map("".join)


def test_the_account_is_wrapped_and_the_evidence_is_no_list_of_tests():
    account = f"## Summary\n\nCoupons now apply.\n\n- {'word ' * 20}"
    evidence = [
        f"tests: turned green: {'test_a.py::test_it, ' * 8}and 3 more",
        "tests: loads again: a, b, c and 2 more",
        "tests turned green",
        "lint: 1 finding fixed",
    ]
    proof = Proof("tested", tests=(BitingTest("test_off", "fails without the change"),))
    gates = [GateSummary("tests", True, 42, 0)]
    assert commit_message(TASK, 3, evidence, True, account, gates, proof).split("\n\n") == [
        "T1: Add coupons",
        "Summary",
        "Coupons now apply.",
        f"-{' word' * 14}\n {' word' * 6}",
        "Evidence: tests turned green, 42 passed; lint: 1 finding fixed.\n"
        "Proof: tested (test_off fails without the change).",
        "Ralph-Task: T1\nRalph-Iteration: 3\n",
    ]
    assert "Proof" not in commit_message(TASK, 3, evidence, False, account, gates, proof)


def test_prose_is_wrapped_afresh_and_code_stays_as_it_is():
    line, code = " ".join(["word"] * 16), f"# why\ncall({'argument, ' * 9})"
    account = f"{line}\n{line}\n1. One\n```python\n{code}\n```\nThe end."
    body = account_in(commit_message(TASK, 1, account=account))
    prose, indented, end = body.split("\n\n")
    assert [len(line.split()) for line in prose.split("\n")] == [14, 14, 4, 2]
    assert (indented, end) == ("    " + code.replace("\n", "\n    "), "The end.")
    assert account_in(commit_message(TASK, 1, account=body)) == body


@given(accounts, st.sampled_from([None, "a/b#2"]))
@example("x" * 70 + " Closes ENG-1", None)
@example("fixes\n#1", None)
def test_an_account_instructs_no_tool(account, closes):
    task = Task("T1", "Add coupons", closes=closes)
    message = commit_message(task, 1, account=account)
    body = message.removesuffix("Ralph-Task: T1\nRalph-Iteration: 1\n")
    assert not re.search(r"(?im)^ *(Ralph-\w+|Co-authored-by):|^---$|\[skip ci\]|\x1b", body)
    assert not re.search(r"(?m)^ *Closes \S+$|\b(?i:closes|fixes)\s+(a/b)?#1", body)
    assert account_in(message).split() == body.split()[3:]
