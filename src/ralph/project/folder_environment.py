"""Gives a gate in a subfolder the Python environment of the project that it runs in."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ralph.core.settings import Gate


def variables_for(gate: Gate, workspace: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variables that put the nearest `.venv` first, of those that the workspace was given."""
    leading_cd = re.match(r"\(?cd +['\"]?([^\s;&'\"]+)", gate.run)
    folder = Path(os.path.normpath(Path(gate.folder or "", leading_cd[1] if leading_cd else "")))
    path = env.get("PATH", os.defpath).split(os.pathsep)
    for above in (folder, *folder.parents):
        venv = workspace.resolve() / above / ".venv"
        if (programs := str(venv / "bin")) in path:
            first = dict.fromkeys([programs, *path])
            return {"PATH": os.pathsep.join(first), "VIRTUAL_ENV": str(venv)}
    return {}
