"""`ralph doctor` for the app: its findings are kept, so that any page can show and fix them."""

from dataclasses import replace

from ralph.api.app.app_wording import in_app_words
from ralph.api.app.long_actions import ActionProgress
from ralph.api.app.loop_files import Conflict
from ralph.api.app.overview import WatchedLoop
from ralph.api.doctor import Diagnosis, diagnose
from ralph.api.environment.fixes import apply_fixes


def check_set_up(one: WatchedLoop, job: ActionProgress) -> None:
    """Findings show as they are made. A check that is cut short leaves none."""
    loop, found = one.loop, list[Diagnosis]()
    one.findings = found  # a run that starts meanwhile puts another list there
    try:
        for finding in diagnose(loop.name, {}, loop.root, job.interrupt):
            found.append(replace(finding, text=in_app_words(finding.text)))
            job.lines.append(found[-1].text.partition("\n")[0])
    except Exception:
        found.clear()
        raise


def apply_fix(one: WatchedLoop, text: str) -> None:
    """Write the fix that the last check offered in these words to loop.toml."""
    offered = [fix for finding in one.findings for fix in finding.fixes if fix.text == text]
    if not offered:
        raise Conflict("The last check didn't offer that fix. Check the set-up again.")
    apply_fixes(one.loop, offered[:1])
