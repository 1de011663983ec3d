"""Reads labelled plans from other projects with the installed `ralph tasks`.

Usage: plans.py FOLDER, where FOLDER holds the plans and their labels in expected.json.
"""

import json
import subprocess
import sys
from pathlib import Path


def fault(folder: Path, label: dict) -> str | None:
    command = ["ralph", "tasks", str(folder / label["file"]), "--json"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=60)
    if label.get("error"):
        refused = run.returncode == 64 and "no tasks" in " ".join((run.stdout + run.stderr).split())
        return None if refused else f"should have no tasks, but exit status is {run.returncode}"
    if run.returncode:
        return f"exit status {run.returncode}: {run.stderr.strip()}"
    plan = json.loads(run.stdout)
    tasks = {task["id"]: task for task in plan["tasks"]}
    read = {
        "format": plan["format"],
        "doubts": plan.get("doubts", []),
        "total": len(tasks),
        "done": sum(task["status"] == "done" for task in tasks.values()),
    }
    if label["next_title"]:
        read["next_title"] = tasks.get(plan["next"], {}).get("title")
    else:
        read["next_id"] = plan["next"]
    label = {"format": plan["format"], "doubts": []} | label
    wrong = [
        f"{key} is {read[key]!r}, not {label[key]!r}" for key in read if read[key] != label[key]
    ]
    return "; ".join(wrong) or None


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    labels = json.loads((folder / "expected.json").read_text(encoding="utf-8"))["plans"]
    faults = {label["file"]: found for label in labels if (found := fault(folder, label))}
    for file, found in faults.items():
        print(f"{file}: {found}")
    print(f"{len(labels) - len(faults)} of {len(labels)} plans read as labelled")
    return int(bool(faults) or not labels)


if __name__ == "__main__":
    sys.exit(main())
