"""Which lines of a Markdown plan are its tasks, and what is said when that is in doubt."""

from pathlib import Path

import pytest

from ralph.core.tasks import Task, ready_tasks
from ralph.errors import BadInput
from ralph.plans import add, load, mark
from ralph.plans.markdown_doubts import SETTLED

STEPS = "\n- [ ] code\n- [ ] test\n"
LAYOUTS = [
    f"### Задача 1: A{STEPS}### Задача 2: B{STEPS}",
    f"## 任务1：A{STEPS}## 任务2：B{STEPS}",
    f"## Uppdrag 1 - A{STEPS}## Uppdrag 2 - B{STEPS}",
    "## BUG-1: A\nText.\n## FEAT-7: B\nText.\n",
    "## Phase 1\n### Task 1: A\nText.\n### Task 2: B\n## Success Criteria\n- [ ] Fast\n",
    "## Phase 1: A\nText.\n## Phase 2: B\nText.\n## Verification\n- [ ] Fast\n",
    "## Phase 1\n### 1.1 A\nText.\n## Phase 2: B\nText.\n",
    "## 1. Overview\nText.\n## 2. Tasks\n- [ ] A\n- [ ] B\n",
    "## Фаза 1\n- [ ] A\n## Фаза 2\n- [ ] B\n## Критерии приёмки\n- [ ] Fast\n",
    "## 1. Back\n- [ ] 1.1 A\n## 2. Front\n- [ ] 2.1 B\n",
    "- [ ] A\n- [ ] B\n\n**Definition of done:**\n- [ ] Fast\n",
    "## To do\n- A\n- B\n## Notes\n- C\n",
    "## Tasks\n1. A\n2. B\n",
    "| # | Task | Status |\n|---|---|---|\n| 1 | A | ⬜ Pending |\n| 2 | B | |\n",
    "## Phase 1\n|Done|Item|\n|-|-|\n|[ ]|A|\n## Phase 2\n|Done|Item|\n|-|-|\n|[ ]|B|\n",
    "| Task | Description | Status |\n|:-|:-:|-:|\n| T1 | A | todo |\n| T2 | B | todo |\n",
    f"## Build tasks\n### Task 1: A{STEPS}## Docs tasks\n### B{STEPS}",
    "- [ ] X-1: A\n- [ ] X-2: B\n## X-1: A\nText.\n## X-2: B\nText.\n",
    "## M0 - Start\n- [ ] A\n## M1 - Finish\n- [ ] B\n",
    "## E1: Start\n- [ ] **#4** A\n## E2: Finish\n- [ ] **#9** B\n",
    "## 1. Back\nWhy.\nHow.\n### Tasks\n- [ ] A\n## 2. Front\nWhy.\nHow.\n### Tasks\n- [ ] B\n",
    "## ✅ To do\n- A\n- B\n",
    "## To do\n### Back\n- A\n### Front\n- B\n### Notes\n- C\n",
    "## Priority\n1. A\n## Backlog\n- B\n",
    "Part 1: Back\nTask 1.1: A\n* Text\nPart 2: Front\n**Task 2.1: B**\n* Text\n",
    "## Phase 1: A\nText.\n## Phase 2: B\nText.\n## Change log\n### Round 1\nX\n### Round 2\nY\n",
    "## Phase 1: A\nX\n## Phase 2: B\nY\n## User flow\n## Step 1: In\nX\n## Step 2: Out\nY\n",
    "## Phase 1: A ⬜\nX\n## Phase 2: B\nY\n## Fixes applied\n### FIX-1: C\nX\n### FIX-2: D\nY\n",
    "## Tier 1\n### 7. A\nX\n### 8. B\nY\n## Order\n### Week 1\n8. B\n### Week 2\n7. A\n",
    "- [ ] 1. A\n- [ ] 2. B\n## Order\n### Week 1\n- **Task 1**\n### Week 2\n- Tasks 2 on\n",
    "- [ ] A\n- [ ] B\n## Task generation rules\n- C\n## 🔄 Future work\n"
    "## Phase 2 exit criteria\n- Fast",
    "## Phase 1\n- [ ] A\n- [ ] B\n## Phase 2\n- No further tasks here.\n",
    "|#|Stage|Status|\n|-|-|-|\n|1|A||\n|2|B||\n## Stage 1 notes\nText.\n## Stage 2 notes\nText.\n",
    "|ID|Task|Status|\n|-|-|-|\n|X-1|A||\n|X-2|B||\n## X-1: A\nText.\n## X-2: B\nText.\n",
    "## 1. The problem\nText.\n## 2. Solution\n1. C\n## 3. Implementation steps\n1. A\n2. B\n",
    "## Phase 1: A\n### Steps\n1. C\n## Phase 2: B\n### Steps\n1. D\n",
    "## Etapas\n1. A\n2. B\n## Decisiones\n- C\n",
    "## High priority\n- A\n## Lower priority\n- B\n",
    "## ⬜ A\nText.\n## ⬜ B\nText.\n## Notes\nText.\n",
    "## P0 - Now\n1. A\n## P1 - Soon\n2. B\n",
    "## Execution order\n1. A\n2. B\n## Limits\n- C\n",
    "## Tasks\n1. A\n2. B\n## Execution order\n1. B\n2. A\n",
    "## Phase 1\n### 1.1 C\nX\n### 1.2 D\nX\n### 1.3 E\n- [ ] A\n"
    "## Phase 2\n### 2.1 F\nX\n### 2.2 G\n- [ ] B\n",
    "## Status\n- [x] Completed\n- [ ] Not started\n- [!] Blocked or stuck\n"
    "## Work\n- [ ] A\n- [ ] B\n",
    "## المرحلة 1: س\n- [ ] A\n## المرحلة 2: ص\n- [ ] B\n",
    "## Input\n### Image 1: C\nX\n### Image 2: D\nX\n## Changes\n### 1. A\nX\n### 2. B\nX\n",
    "## Implementation steps\n### 1. A\nX\n### 2. B\nX\n",
    "- [ ] A\n  - ```js\n    cut()\n- [ ] B\n",
    "## Próximos pasos\n1. A\n2. B\n",
    "## 1. ⬜ A\nText.\n## 2. [TODO] B\nText.\n",
    "## Phase 1\n|Task|Status|\n|-|-|\n|A|🟡|\n## Phase 2\n|Task|Status|\n|-|-|\n|B|🔴|\n",
    "## Task 1: A\nStatus: 🟡\n## Task 2: B\nStatus: 🟢 Ready\n",
    "## Omgång 1: X\n### Phase 1.1\n- [ ] A\n## Omgång 2: Y\n### Phase 2.1\n- [ ] B\n",
    "- [ ] A\n- [ ] B\n## Critères de validation globaux\n- [ ] Fast\n",
    "## [ ] A\nStatus: Burning\n## [ ] B\n",
    "|ID|Task|Status|Deps|\n|-|-|-|-|\n|1A|A|||\n|1B|B||1A|\n",
    "|ID|Task|Status|Deps|\n|-|-|-|-|\n|1A|A|||\n|2A|B||Phase 1, 0|\n",
]


@pytest.mark.parametrize("text", LAYOUTS)
def test_the_tasks_stay_the_same_while_they_are_marked(put, text):
    plan = load(put(f"# Shop\n{text}"))
    assert plan.criteria == (("Fast",) if "Fast" in text else ())
    for done in range(3):
        now = load(plan.path)
        assert ([task.title for task in now.tasks], now.doubts) == (["A", "B"], ())
        assert sum(task.status == "done" for task in now.tasks) == done
        for task in ready_tasks(now)[:1]:
            mark(now, task, True)


@pytest.mark.parametrize(
    ("written", "status"),
    [
        *((text, "done") for text in ("A [DONE]", "A ✅", "✅ A", "A — Complete", "~~A~~")),
        *((text, "done") for text in ("A ✅ DONE (2026-01-29)", "A（已完成）", "A **(done)**")),
        *((text, "open") for text in ("A [TODO]", "A ⏳ In progress", "⬜ A")),
        *(
            (text, "done")
            for text in ("[DONE] A", "A（実装済み）", "A (Completado)", "A----finished")
        ),
        ("A [BLOCKED]", "blocked"),
        ("A (cancelled)", "skipped"),
    ],
)
@pytest.mark.parametrize("form", ["## Task 1: {}\n## Task 2: B", "## To do\n- {}\n- B"])
def test_a_status_in_a_heading_or_a_bullet_counts_and_can_be_changed(put, form, written, status):
    if written.startswith("⬜") and "Task" in form:
        form, written = form.replace("Task", "⬜ Task", 1), "A"
    plan = load(put(form.format(written)))
    assert (plan.tasks[0].title, plan.tasks[0].status) == ("A", status)
    mark(plan, plan.tasks[0], status != "done")
    task = load(plan.path).tasks[0]
    assert (task.title, task.status) == ("A", "open" if status == "done" else "done")


@pytest.mark.parametrize("title", ["Mark as done", "Header (fixed)", "Add API (NEW)", "Complete"])
def test_a_title_that_only_has_such_a_word_is_open(put, title):
    task = load(put(f"## Task 1: {title}\n")).tasks[0]
    assert (task.title, task.status) == (title, "open")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("## Phase 1\n- [x] A\n## Phase 2\n{}- Pay\n- Ship\n", 3),
        ("## Done\n- [x] A\n## To do\n{}- Pay\n", 4),
        ("## Task 1: A ✅\n## Task 2: B ✅\n## Later on\n{}- [ ] Pay\n", 4),
        ("## Recently completed\n- A\n## Coming up\n{}- Pay\n", 4),
        ("# To do\n## High priority\n- A\n## Shop\n{}- Pay\n", 5),
        ("## How the plan is stored\n1. A\n## Shop\n{}- Pay\n- Ship\n- Bill\n", 4),
        ("# Shop\n{}## 1. Maksut\nText.\n## 2. Riskit [DONE]\nText.\n", 2),
        ("# Shop\n{}## Phase 1\nX\n## Phase 2\nX\n## Epic A\nX\n## Epic B\nX\n", 2),
        ("# Shop\n{}## Phase 1\n|Task|Status|\n|-|-|\n|A|🐢|\n## Phase 2\nX\n", 2),
        ("- [x] A\n## Loput\n{}" + "".join(f"{n}. Maksa\n" for n in range(16)), 3),
        ("## Background\n{}### Photo 1: Lock\nX\n### Photo 2: Door\nX\n", 2),
        ("- [x] A\n## Rest\n{}| Pay | ⬜ |\n", 3),
        ("- [x] A\n## Rest\n{}**Task 2: Pay**\n\n**Task 3: Ship**\n", 3),
        ("## Architecture\n{}### Stage 1: Read\nText.\n### Stage 2: Write\nText.\n", 2),
    ],
)
def test_work_that_may_be_unread_is_named_with_its_line_until_it_is_settled(put, text, line):
    [doubt] = load(path := put(text.format(""))).doubts
    assert doubt.startswith((f"{path}, line {line}:", f"{path}, lines {line},"))
    assert "ralph plan" in doubt
    assert load(put(text.format(f"{SETTLED}\n"))).doubts == ()


@pytest.mark.parametrize(
    "text",
    [
        "## To do\nCut keys\nOil it\n",
        "# To do\n## Cut keys\nTwo of them.\n## Oil it\nWith care.\n",
        f"## Build tasks\n### Task 1: Cut keys{STEPS}## Other tasks\n### Oil it{STEPS}",
    ],
)
def test_tasks_without_a_bullet_or_a_number_can_be_marked_and_added_to(put, text):
    plan = load(put(text))
    mark(plan, plan.tasks[0], True)
    add(load(plan.path), Task("", "Paint", "In red.", ("It is dry",)))
    now = load(plan.path)
    assert [task.title for task in now.tasks] == ["Cut keys", "Oil it", "Paint"]
    assert ([task.status for task in now.tasks], now.doubts) == (["done", "open", "open"], ())


@pytest.mark.parametrize("text", ["Nothing yet", "We will see.", "word " * 15 + "\nand more"])
def test_prose_under_to_do_is_no_task(put, text):
    with pytest.raises(BadInput, match="holds no tasks"):
        load(put(f"## To do\n{text}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "## Task 1: A already done",
        "## Task 1: A `[x]`",
        "## Task 1: A ✅ by Kim",
        "- [ ] A ✅ DONE",
    ],
)
def test_a_title_that_hints_at_being_done_is_a_doubt_while_its_task_is_open(put, text):
    plan = load(put(text))
    assert "line 1: the title may say" in plan.doubts[0]
    mark(plan, plan.tasks[0], True)
    assert load(plan.path).doubts == ()


@pytest.mark.parametrize(
    "text", ["\n\n## Task 1: A\nStatus: Live\n", "|Task|Status|\n|-|-|\n|B|🟢|\n|A|Live|\n|C|🟢|"]
)
def test_an_unknown_status_is_a_doubt_while_its_task_is_open(put, text):
    [task] = ready_tasks(plan := load(put(text)))
    assert "line 4: this status isn't one" in plan.doubts[0]
    mark(plan, task, True)
    assert load(plan.path).doubts == ()


def test_an_empty_box_under_a_ticked_heading_is_a_doubt(put):
    plan = load(put("## Phase 1 `[x]`\n- [ ] A\n## Phase 2 `[ ]`\n- [ ] B\n"))
    assert "line 2: an empty box" in plan.doubts[0]


def test_the_doubt_about_other_lists_outlasts_the_ticking_of_every_item(put):
    plan = load(put("## How the plan is stored\n1. A\n## Shop\n- Pay\n- Ship\n"))
    mark(plan, plan.tasks[0], True)
    assert load(plan.path).doubts == plan.doubts != ()


def test_a_table_may_have_one_row_and_later_work_any_of_several_names(put):
    assert load(put("|Task|Status|\n|-|-|\n|A|Ready|\n")).tasks[0].title == "A"
    for name in ("暂缓", "Fase 2 (opcional)"):
        plan = load(put(f"- [ ] A\n## {name}\n- [ ] B\n"))
        assert [task.status for task in plan.tasks] == ["open", "skipped"]


def test_only_a_heading_of_one_word_is_an_aside_among_unnumbered_tasks(put):
    plan = load(put("# To do\n## Add release notes\nX\n## Login flow\nX\n## Notes\nX\n"))
    assert [task.title for task in plan.tasks] == ["Add release notes", "Login flow"]
    with pytest.raises(BadInput, match="holds no tasks"):
        load(put("# To do\n## TODO: Cut keys\nX\n## Why it matters\nX\n"))


def test_a_json_list_that_was_not_read_is_a_doubt_and_can_be_chosen(put):
    rows = [{"title": "A", "status": "done"}], [{"title": "B", "status": "todo"}]
    path = put({"tasks": rows[0], "debt": rows[1]})
    assert 'line 8: "debt"' in load(path).doubts[0]
    chosen = load(Path(f"{path}#debt"))
    assert ([task.title for task in chosen.tasks], chosen.doubts) == (["B"], ())


def test_a_heading_picks_a_part_and_changes_stay_in_it(put):
    text = "## Phase 1: In/out\n- [ ] A\n{}\n## Phase 2\n- Pay\n## Validation Commands\n- `make`\n"
    path = put(text.format(""), "a#b.md")
    plan = load(Path(f"{path}#phase 1"))
    assert ([task.title for task in plan.tasks], plan.doubts, plan.checks) == (["A"], (), ("make",))
    add(plan, Task("", "B"))
    assert path.read_text() == text.format("- [ ] B\n")
    assert load(Path(f"{path}#Phase 1: In/out")).tasks[1].title == "B"
    for name, said in (("Phase", "several headings"), ("Tests", r"no heading .*\(line 1\)")):
        with pytest.raises(BadInput, match=said):
            load(Path(f"{path}#{name}"))


def test_a_file_that_is_called_a_list_and_is_one_needs_no_heading(put):
    for text in (" * A\n * B\n   * How\n", "1. A\n2. B\n", "- A\n## Front\n- B\n## Notes\n- C\n"):
        plan = load(put(text, "TODO.md"))
        mark(plan, plan.tasks[0], True)
        assert [(t.title, t.status) for t in load(plan.path).tasks] == [
            ("A", "done"),
            ("B", "open"),
        ]
    for text, name in (("- A\n- B\n", "ideas.md"), ("Needs:\n- A\n\nModels:\n- B\n", "tasks.md")):
        with pytest.raises(BadInput, match="holds no tasks"):
            load(put(text, name))


def test_phases_are_the_tasks_if_most_have_no_boxes(put):
    path = put("## Phase 1: A\nText.\n## Phase 2: B\nText.\n## Phase 3: C\n- [ ] Try it\n")
    for title in "ABC":
        [task] = ready_tasks(plan := load(path))
        assert (task.title, len(plan.tasks), plan.doubts) == (title, 3, ())
        mark(plan, task, True)


def test_a_parent_comes_after_sub_tasks_that_are_not_indented(put):
    path = put(
        "- [ ] 1. Lock\n  - Use brass\n- [ ] 1.1 Cut\n- [ ] 1.2 Oil\n- [ ] 2. Door\n- [ ] 2.5 Paint"
    )
    assert "1 Lock\n\n- Use brass" in load(path).tasks[1].description
    add(load(path), Task("", "Hang"))
    for id in ("1.1", "1.2", "1", "2", "2.5", "3"):
        [task] = ready_tasks(plan := load(path))
        assert task.id == id
        mark(plan, task, True)


def test_a_documents_own_status_is_no_finished_task(put):
    about = {"status": "done", "users": [{"id": "cook"}]}
    phases = [{"id": "P0", "goal": "A"}, {"id": "P1", "goal": "B"}]
    plan = load(put({"prd": about | {"scope": {}, "delivery": {"phases": phases}}}))
    assert [(task.id, task.status) for task in plan.tasks] == [("P0", "open"), ("P1", "open")]
    with pytest.raises(BadInput, match="ralph plan"):
        load(put({"prd": about | {"why": "Words. " * 200}}))


def test_prose_points_to_the_planner(put):
    with pytest.raises(BadInput, match=r"`ralph plan \S+/plan`"):
        load(put("# Shop\n## 1. Overview\nText.\n## 2. Risks\nText.\n"))


def test_the_agent_gets_the_details_under_a_tasks_heading(put):
    text = (
        "## Locks\nUse brass.\n- [ ] X-1: Cut a key\n- [ ] X-2: Oil it\n# X-1: Cut a key\nTwice.\n"
    )
    first, second = load(put(text)).tasks
    assert ("Twice." in first.description, "Twice." in second.description) == (True, False)
    assert "Use brass." in second.description


def test_a_spec_kit_task_gets_the_section_with_its_id(put):
    plan = load(put("## T001: A\nTwice.\n## T002: B\nOnce.\n## Log\n- [ ] T001 A\n- [ ] T002 Be\n"))
    assert (plan.format, plan.doubts) == ("spec-kit", ())
    assert [task.description.split()[0] for task in plan.tasks] == ["Twice.", "Once."]


def test_a_criterion_that_starts_like_a_spec_kit_task_is_none(put):
    plan = load(put("## Phase 1: A\nText.\n## Phase 2: B\nText.\n"))
    add(plan, Task("", "C", criteria=("T009 passes",)))
    assert [task.title for task in load(plan.path).tasks] == ["A", "B", "C"]


def test_bullets_beside_one_that_has_boxes_are_not_dropped_in_silence(put):
    plan = load(put("# Shop\n## To do\n- Log in\n  - [ ] form\n- Log out\n"))
    assert "lines 3, 5" in plan.doubts[0]


def test_a_tables_rows_are_edited_in_place(put):
    header = "| ID | Task | Files | Notes | Depends on | Status |\n|---|---|---|---|---|---|\n"
    rows = "| T1 | A | a.py | | - | ✅ Done |\n| T2 | B \\| C | | Soon | T1 | Pending |\n"
    plan = load(put(header + rows))
    first, second = plan.tasks
    assert (first.description, second.title, second.depends_on) == ("Files: a.py", "B | C", ("T1",))
    mark(plan, second, True)
    assert plan.path.read_text() == header + rows.replace("Pending", "✅ Done")
    add(load(plan.path), Task("", "D | E", "Why", depends_on=("T2",)))
    assert plan.path.read_text().endswith("| T3 | D \\| E |  | Why | T2 | Pending |\n")
    with pytest.raises(BadInput, match="no column for a task's check"):
        add(load(plan.path), Task("", "F", check="true"))
