"""Whatever a mangled plan reads as, a mark sets its own task and changes no other."""

import random
import re

import pytest

from ralph.api.task_graph import graph_of
from ralph.errors import BadInput
from ralph.plans import load
from ralph.plans.documents import PlanFiles
from ralph.plans.ids import with_resolved_ids
from ralph.plans.reading import read

PIECES = [
    *"\n\r\t\x0c\x85\xa0\u2028\ufeff ,:#*`'\"\\[]{}-|>²İ",
    *(
        "\n\n",
        "\n  ",
        "\n---\n",
        "\n===\n",
        "\n```\n",
        "<!--",
        "-->",
        "\n## ",
        "\n### ",
        "~~",
        "✅",
    ),
    *("[ ] ", "[x] ", "[!] ", "[P] ", "\n- [ ] ", "\n1. ", "T001 ", "US-001", "Task 1: "),
    *("\n## Optional\n", "\n## Done\n", "\n## Status\n", "\nStatus: ", "\nKind: barrier\n"),
    *("\nstatus: ", "\ndone: ", "\nskipped: true\n", "done", "blocked", "skipped", "(manual)"),
    *("null", "true", "0", "-1", "1e999", "NaN", "[]", "{}", '""', "\\ud800", "//", "/*"),
    *('"status": ', '"passes": null, ', '"skipped": true, ', '"blocked": 1, ', '"done": "no", '),
    *('"kind": "barrier", ', '"gates": [0], ', '"tasks": [{}], ', '"depends_on": [1], '),
]


def mangled(text, dice):
    parts = re.findall(r'"[^"\n]*"|\w+|\s+|.', text)
    for _ in range(dice.randint(1, 4)):
        at, other = dice.randrange(len(parts) + 1), dice.randrange(len(parts) + 1)
        new = dice.choice([[dice.choice(PIECES)]] * 3 + [[], parts[other : other + 12]])
        parts[at : at + dice.choice([0, 0, 1, 1, 8])] = new
    return "".join(parts)


def check_marks(plan, copies):
    """How many marks could be tried."""

    def reading(files):
        return read(PlanFiles(plan.root, files), plan.path)

    try:
        before = reading(copies)
        graph_of(with_resolved_ids(before.plan), "plan")
    except BadInput:
        return 0
    tasks, tried = before.plan.tasks, 0
    for index, task in enumerate(tasks):
        done = task.status != "done"
        try:
            writes = before.mark(index, "done" if done else "open")
        except BadInput:
            continue
        after = reading(copies | writes).plan.tasks
        assert [other.key for other in after] == [other.key for other in tasks]
        assert (after[index].status == "done") == done
        assert after[:index] + after[index + 1 :] == tasks[:index] + tasks[index + 1 :]
        tried += 1
    return tried


def test_a_mangled_plan_is_refused_or_can_be_marked(kind, sample):
    fuzz(sample(kind), random.Random(kind))


@pytest.mark.parametrize(
    "text",
    [
        "| ID | Task | Depends on | Status |\n|-|-|-|-|\n| T1 | Cut | | ✅ Done |\n"
        "| T2 | Oil | T1 | Pending |\n| T3 | Hang | T2 | [ ] |\n",
        "Part 1: Lock\nTask 1.1: Cut [DONE]\n* Twice\nPart 2: Door\nTask 2.1: Oil\nTask 3: Hang\n",
        "## To do\nCut keys\n  Two of them\nOil the lock\nHang the door\n",
        "# To do\n## Cut keys ✅\nTwo.\n## Oil the lock\nWith care.\n## Hang the door\nLevel.\n",
    ],
    ids=["table", "typed headings", "bare lines", "bare headings"],
)
def test_so_is_a_layout_that_has_no_fixture(put, text):
    fuzz(load(put(text)), random.Random(text))


def fuzz(plan, dice):
    tried = 0
    for _ in range(5000):  # most mangled JSON is refused, so count the marks
        file = dice.choice(plan.files)
        tried += check_marks(plan, {file: mangled(file.read_text("utf-8"), dice).encode()})
        if tried >= 100:
            break
    assert tried >= 100
