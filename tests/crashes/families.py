"""The families of cases, and those of each that the ordinary test run takes, by name."""

from crashes import kills, mishaps
from crashes.acceptance import acceptance
from crashes.day_after import day_after
from crashes.sabotage import sabotage

FAMILIES = {
    "every-step": (
        kills.every_step,
        r"(before|after) (plan 1|git update-ref [24]|journal (7|10)|index of loops 1)",
    ),
    "four-jobs": (kills.four_jobs, r"after git update-ref \d+"),
    "recovery": (kills.recovery, r".*, then after journal 3"),
    "random": (kills.random_moments, r"seed [12],.*"),
    "torn-journal": (kills.torn_journal, r".*between lines|journal 10, in a line"),
    "full-disk": (mishaps.full_disk, r".*before (journal 6|plan 1|git read-tree 2)"),
    "stale-lock": (mishaps.stale_lock, r"refs/heads/.*|the runner's own, .*write-tree 1"),
    "deleted-workspace": (mishaps.deleted_workspace, r"their index, .*(write-tree 1|the agent)"),
    "moved-repository": (mishaps.moved_repository, r".*before git write-tree 1"),
    "clock-jump": (mishaps.clock_jump, r"\+24 h before journal 3,.*|-24 h under.*"),
    "day-after": (
        day_after,
        r"a clean sync, after git update-ref 2|revise, after journal 1"
        r"|a run with --sync, after git update-ref 3",
    ),
    "acceptance": (acceptance, r"upheld, after disputed 1|denied, after disputed 2"),
    "sabotage": (sabotage, r".*"),
}
