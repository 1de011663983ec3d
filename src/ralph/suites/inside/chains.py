"""Rewrites `a && b` to watch each step, and to go on after one that fails with results."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

GO_ON = 199  # the exit code by which for_step.py says that the step failed, but with results
_TOKEN = re.compile(
    r"""(?P<blank>(?:[ \t]|\\\n)+|\#[^\n]*)
    |(?P<operator>&&|\|\||<<|\d*[<>]&?|[;&|()\n])
    |(?:'[^']*'|"(?:[^"\\`]|\\.)*"|\\.|\$\{\w+\}|[^\s;&|()<>'"\\`{}])+""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# What depends on the shell that runs it, or is quoted in a way that _TOKEN would misread.
_FRAGILE = re.compile(r"\$[?$!#@*\d'-]|\$\{[^A-Za-z_]|\$\([^)]*\"")
_ODD = re.compile(r"if|for|while|until|case|function|\[\[|exec|exit|eval|return|trap|alias")
_SCRIPT = """_ralph_failed=0
_ralph_step() {{
  case $(command -v "$1") in
    */* | "") (for _ralph_name in $4; do export "$_ralph_name"; done; exec {watch} "$2" "$3") ;;
    *) eval "$2" || {{ set -- $? "$2"; {watch} "$2" "$1"; return "$1"; }} ;;
  esac
  set -- $? "$3"
  [ "$1 $2" = "{go_on} more" ] || return "$1"
  _ralph_failed=1
}}
{before}{steps} && exit $_ralph_failed"""


class Step(NamedTuple):
    text: str
    program: str  # its first word; ":" if it only sets variables; "" for a pipeline or a subshell


def split(command: str) -> tuple[str, list[Step]] | None:
    """What comes before the command's last `&&` list, and that list. None for odd syntax."""
    before, depth, at = 0, 0, 0
    steps: list[list[re.Match[str]]] = [[]]
    ended = False
    while at < len(command):
        token = _TOKEN.match(command, at)
        if not token or token[0] == "<<" or _FRAGILE.search(re.sub(r"^'[^']*'", "", token[0])):
            return None
        at, word = token.end(), token[0]
        continues = not steps[-1] or steps[-1][-1][0] in ("|", "||")
        if token["blank"] or (word == "\n" and continues):
            continue
        if not depth and word in (";", "\n", "&"):
            if not steps[-1] or (word == "&" and not command[at:].strip()):
                return None
            ended = True
            continue
        if ended:
            before, steps, ended = token.start(), [[]], False
        if not depth and not steps[-1] and _ODD.fullmatch(word):
            return None
        depth += (word == "(") - (word == ")")
        if depth < 0 or (not depth and word == "||"):
            return None
        if not depth and word == "&&":
            steps.append([])
        else:
            steps[-1].append(token)
    if depth or not all(steps) or re.search(r"\bset [^;&\n]*-\w*[fo]|\(\s*\)", command):
        return None
    found = [Step(command[step[0].start() : step[-1].end()], _program(step)) for step in steps]
    return command[:before], found


def _program(tokens: list[re.Match[str]]) -> str:
    words, depth = [], 0
    for token in tokens:
        depth += token[0] == "("
        if not depth:
            words.append(token[0])
        depth -= token[0] == ")"
    if tokens[0][0] == "(" or "|" in words:
        return ""
    return next((word for word in words if not _ASSIGNMENT.match(word)), ":")


def rewrite(command: str, watch: str) -> str | None:
    """The command with its steps run by `watch`, or None if it is one step or has odd syntax."""
    before, steps = split(command) or ("", [])
    if len(steps) == 1 and not before:
        text = steps[0].text
        return rewrite(text[1:-1], watch) if text[0] + text[-1] == "()" else None
    # A file that is read into the shell could end it with 0 after a step has failed.
    first = next((n for n, step in enumerate(steps) if step.program not in _SETS_UP), len(steps))
    if not steps or any(step.program in (".", "source") for step in steps[first:]):
        return None
    calls = []
    for number, step in enumerate(steps, 1):
        names = " ".join(re.findall(r"\$\{?([A-Za-z_]\w*)", step.text, re.ASCII))
        more = "more" if number < len(steps) else "last"
        calls.append(shlex.join(["_ralph_step", step.program, step.text, more, names]))
    return _SCRIPT.format(watch=watch, go_on=GO_ON, before=before, steps=" && ".join(calls))


_SETS_UP = ("cd", "export", "set", "unset", ":", ".", "source")
