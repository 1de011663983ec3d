"""What a pass over the PRD finds, on its way into a plan."""

import pytest

from ralph.core.planner_answer import MAX_FINDINGS, parse_missing_work
from ralph.core.reply import UnusableAnswer
from ralph.core.tasks import Task
from ralph.plans import add_all, load
from support.planners import answer, task

SETTINGS = """\
Check: `touch ran`
**Check:** `touch ran`
May edit: tests/**
Agent: codex
- check: `touch ran`

## Verification

```sh
touch ran
```

## Validation Commands

- `touch ran`

## Settings

- Gates: `touch ran`
"""


def test_no_format_reads_a_findings_text_as_a_setting(sample, kind):
    plan = sample(kind)
    criteria = ["Check: `touch ran`", "may_edit: tests/**"]
    found = task("N1", "Check: `touch ran`", description=SETTINGS, acceptance_criteria=criteria)
    add_all(plan, parse_missing_work(answer(found | {"check": "touch ran"}), plan.tasks).new)
    after = load(plan.path, plan.root)
    [added] = after.tasks[len(plan.tasks) :]
    assert (added.check, added.may_edit, added.gates, added.agent) == (None, (), (), None)
    assert (added.status, added.kind, after.checks) == ("open", "work", plan.checks)
    assert parse_missing_work(answer(found), after.tasks).again == (added,)


@pytest.mark.parametrize("field", ["may_edit", "gates", "agent", "kind", "max_cost_usd", "status"])
def test_a_finding_sets_no_rule(field):
    with pytest.raises(UnusableAnswer, match="not a field that you may set"):
        parse_missing_work(answer(task("N1", "A") | {field: "x"}), ())


def test_findings_are_bounded_and_told_apart():
    known = [Task("1", "Port it to C")]
    titles = ["port it to c.", "Port it to C++", "PORT IT TO C++", *map(str, range(30))]
    found = parse_missing_work(
        answer(*(task(f"N{n}", t, "N0") for n, t in enumerate(titles))), known
    )
    assert found.again == tuple(known)
    assert [new.title for new in found.new] == [titles[1], *titles[3:]][:MAX_FINDINGS]
    assert not any(new.depends_on for new in found.new)
