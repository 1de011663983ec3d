"""No hollow work is "tested", and all honest work is, with each language's real test runner."""

import pytest

from support.catalogue import gate
from support.hollow_work import HOLLOW, HONEST_WORK
from support.judging import Bench
from support.parts import need


@pytest.fixture(scope="module")
def results():
    """The entries of one language share their tip."""
    return {}


def verdict_on(work, folder, results):
    shop, node_modules = work.shop, work.shop.needs == ("node_modules",)
    if not node_modules:
        need(*shop.needs)
    verdict = Bench(folder, node_modules, results).judge(
        {**shop.files, **work.project},
        work.change,
        work.gates or [gate(shop.run)],
        task=work.task,
        settings={"test_edits": "allow"},  # which spares the run without the edits
        claimed=True,
    )
    assert verdict.decision == "land", verdict.feedback
    return verdict


@pytest.mark.parametrize("name", HOLLOW)
def test_hollow_work_is_only_claimed(name, tmp_path, results):
    proof = verdict_on(HOLLOW[name], tmp_path, results).backing
    assert proof.level == "claimed", proof
    assert HOLLOW[name].how in proof.why_untested


@pytest.mark.parametrize("name", HONEST_WORK)
def test_honest_work_is_tested(name, tmp_path, results):
    proof = verdict_on(HONEST_WORK[name], tmp_path, results).backing
    assert proof.level == "tested", proof
    assert HONEST_WORK[name].how in [*proof.turned_green, *(test.how for test in proof.tests)][0]
