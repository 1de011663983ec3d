"""The judge without a loop around it: a real repository, and real gates run on its commits."""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from ralph.core.gate_list import with_earlier_gates
from ralph.core.results import GateResult, GateResults
from ralph.core.settings import CHECK, Gate, Settings
from ralph.core.tasks import Task
from ralph.judge.judge import judge, judge_claim
from ralph.judge.verdict import JudgeInput, JudgeTools
from ralph.repo import Checkout, Commits
from ralph.suites import instrument
from ralph.system.process import Command, run
from support.node_tools import install_node_modules
from support.parts import commit, git, repository

PASS = "It holds.\n<verdict>PASS</verdict>"


def fail(*findings):
    return "".join(f"<finding>{text}</finding>\n" for text in findings) + "<verdict>FAIL</verdict>"


class Bench:
    def __init__(self, folder, node_modules=False, results=None):
        """With `results`, gates that always do the same run once on each tree, and are kept."""
        self.folder, self.node_modules, self.results = folder, node_modules, results
        self.runs = []  # the label of each measurement that the judge asked for
        self.trials = []  # the tests of each run for proof
        self.questions = []  # the prompt and files of each call of the reviewer

    def judge(self, project, change, gates, answers=None, task=None, settings=None, **more):
        """`answers` are the reviewer's final messages, in order. With no change it is a claim."""
        self.root = repository(self.folder / "repo", project)
        tip = git(self.root, "rev-parse", "HEAD")
        candidate = commit(self.root, change) if change else tip
        self.commits = Commits(Checkout.find(self.root), self.folder / "private")
        settings = Settings.model_validate({"gates": gates, **(settings or {})})
        task = Task(**{"id": "1", "title": "Do the work", **(task or {})})
        gates = settings.gates
        if task.check:
            gates += (Gate.model_construct(name=CHECK, run=task.check),)
        before = self._measure(tip, gates)
        red = bool(task.check) and before.gates[CHECK].exit_code != 0
        case = JudgeInput(
            task, settings, gates, red, before, self._measure(candidate, gates), **more
        )

        cache = {}

        def rerun(commit, chosen, label, earlier=gates):
            self.runs.append(label)
            ran = self._measure(commit, with_earlier_gates(chosen, earlier)).gates
            cache.update({(commit, gate): ran[gate.name] for gate in chosen})
            return results(commit, chosen, label)

        def results(commit, chosen, label):
            if missing := tuple(gate for gate in chosen if (commit, gate) not in cache):
                rerun(commit, missing, label, earlier=())
            return GateResults(commit, {gate.name: cache[commit, gate] for gate in chosen})

        def ask(prompt, commit, files):
            self.questions.append((prompt, files))
            return answers[len(self.questions) - 1]

        def run_tests(commit, gate, only, timeout, label):
            self.trials.append(only)
            timed = gate.model_copy(update={"timeout": timeout})
            return self._run_all(commit, [timed], only)[gate.name]

        reviewer = None if answers is None else ask
        tools = JudgeTools(self.commits, results, rerun, reviewer, run_tests)
        return (judge if change else judge_claim)(case, tools)

    def _measure(self, commit, gates):
        results = {} if self.results is None else self.results
        if (key := (self.commits.tree(commit), repr(gates))) not in results:
            results[key] = self._run_all(commit, gates)
        return GateResults(commit, results[key])

    def _run_all(self, commit, gates, only=None):
        workspace = Path(tempfile.mkdtemp(dir=self.folder))
        git(self.root, "worktree", "add", "-q", "--detach", workspace, commit)
        if self.node_modules:
            install_node_modules(workspace)
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
        env |= {"PATH": path, "CI": "1", "SCRATCH": str(self.folder)}
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # our own plugins would slow every gate
        return {gate.name: self._run(gate, workspace, env, only) for gate in gates}

    def _run(self, gate, workspace, env, only):
        probe = instrument(gate, workspace, Path(tempfile.mkdtemp(dir=self.folder)), env, only)
        chunks = []
        command = Command(argv=probe.argv, cwd=workspace, env=env | probe.env)
        done = run(command, on_stdout=chunks.append, timeout=gate.timeout)
        probe.feed(output := b"".join(chunks))
        code = done.code if done.ended == "exited" else None
        result = GateResult(code, output.decode(), done.seconds, probe.report(), probe.metric())
        findings, stopped_early = probe.findings(code, result.report)
        return replace(result, findings=findings, stopped_early=stopped_early)
