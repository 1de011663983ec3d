"""All of a task's work, over its landings: which of it is product, and which tests are its own."""

import difflib
import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from ralph.core.settings import Gate
from ralph.judge.compare import ids_with_status, load_error_covers
from ralph.judge.proof.mutants import Mutant, most_telling_first, mutants_of
from ralph.judge.proof.syntax import Definition, SourceFile, language_of, words_in
from ralph.judge.tampering import patterns
from ralph.judge.verdict import JudgeInput
from ralph.repo import Commits

# Prose, manifests and tools' settings, which are neither the product nor its tests.
_NEITHER = (
    r"(?i)(^|/)(\.[^/]*|\.(github|changeset)/.*|[^/]*\.(md|rst|adoc|lock)|go\.(mod|sum)"
    r"|(readme|change|news|history|authors|licen[sc]e|requirements|progress)[^/.]*(\.txt)?"
    r"|package(-lock)?\.json|pnpm-lock\.yaml|(pyproject|cargo)\.toml|setup\.cfg|tox\.ini)$"
)
_ASSERTS = r"(?i)assert|expect|should|raises|warns|fail|panic|snapshot|check|verify|^t$"
_READS_FILES = r"(?i)^(open|read(_?(text|bytes|file\w*|to_string))?|getsource\w*|include_str)$"
_BESIDE_THE_PRODUCT = r"(^|/)(vendor|node_modules)/|^(bench(es|marks?)?|examples?|docs?)/"
_MAX_FILES = 20  # that are parsed for mutants


@dataclass(frozen=True)
class OwnTest:
    """A test that the task added or changed, and that passes on the candidate."""

    gate: Gate
    id: str  # empty for a script that reports no tests
    file: str
    words: frozenset[str] = frozenset()  # the names in its code
    is_new: bool = True

    @property
    def name(self) -> str:
        return self.id or self.file


class TaskWork:
    def __init__(self, given: JudgeInput, commits: Commits) -> None:
        self._given, self._commits = given, commits
        self.end = commits.tree(given.candidate.commit)
        self.start = self._before_the_task()
        self._paths = [change.path for change in commits.changes(self.start, self.end)]
        self._files: dict[tuple[str, str], SourceFile] = {}

    def _before_the_task(self) -> str:
        """The tip's tree without the task's earlier landings, as far as they come off cleanly."""
        tree = self._commits.tree(self._given.tip.commit)
        for base, commit in reversed(self._given.landings):
            if not self._commits.exists(commit):
                break
            if not (undone := self._commits.merge(commit, tree, base).tree):
                break
            tree = undone
        return tree

    def _file(self, tree: str, path: str) -> SourceFile:
        if (tree, path) not in self._files:
            self._files[tree, path] = SourceFile(path, self._commits.read(tree, path))
        return self._files[tree, path]

    def _is_test(self, path: str) -> bool:
        is_run = any(_names(gate, path) for gate in self._given.gates)
        kinds = (
            *(patterns.is_test_file, patterns.in_test_folder, patterns.is_expectation),
            *(patterns.is_hook, patterns.is_runner_setting),
        )
        return any(is_it(path) for is_it in kinds) or (is_run and patterns.named_like_a_check(path))

    @cached_property
    def test_paths(self) -> list[str]:
        """The changed files that hold only tests, or what they use."""
        return list(filter(self._is_test, self._paths))

    @cached_property
    def _source_paths(self) -> list[str]:
        others = (path for path in self._paths if path not in self.test_paths)
        return [path for path in others if not re.search(_NEITHER, path)]

    @cached_property
    def product_paths(self) -> list[str]:
        """The changed files of the product, except those where only comments or tests changed."""

        def changed(path: str) -> bool:
            if not language_of(path):
                return True
            old, new = self._file(self.start, path), self._file(self.end, path)
            return old.product_code != new.product_code or not (old.text or new.text)

        return list(filter(changed, self._source_paths))

    @property
    def is_only_comments(self) -> bool:
        return all(map(language_of, self._paths)) and not (self.product_paths or self.test_paths)

    @cached_property
    def tests(self) -> list[OwnTest]:
        """Each is listed once, with the quickest gate that runs it."""
        given, found = self._given, dict[str, OwnTest]()
        for gate in sorted(given.gates, key=lambda gate: given.candidate.gates[gate.name].seconds):
            for test in () if gate.holdout else self._tests_in(gate):
                if test.id not in given.flaky.get(gate.name, ()):
                    found.setdefault(test.name, test)
        return list(found.values())

    def _tests_in(self, gate: Gate) -> Iterator[OwnTest]:
        result = self._given.candidate.gates[gate.name]
        if not result.report:
            scripts = [path for path in self.test_paths if _names(gate, path)]
            for path in scripts[:1] if result.exit_code == 0 else ():
                is_new = self._commits.read(self.start, path) is None
                yield OwnTest(gate, "", path, self._words_of(path), is_new)
            return
        before = self._given.tip.gates[gate.name].report
        by_file: dict[str, list[str]] = {}
        for id in ids_with_status(result, "passed"):
            by_file.setdefault(result.report.tests[id].file, []).append(id)
        found: list[OwnTest] = []
        for file, ids in by_file.items():
            known = before and not load_error_covers(before.uncollected, file)
            added = [id for id in ids if known and before and id not in before.tests]
            if file in self._paths and language_of(file):
                found += self._changed_in(gate, file, ids, set(added))
            elif added or file in self.test_paths:
                found += self._whole(gate, file, added or ids, is_new=bool(added))
        # Where only data changed, such as a snapshot, any test near it may read that.
        if not (found or by_file.keys() & self.test_paths):
            for file in self._near_test_data(by_file):
                found += self._whole(gate, file, by_file[file], is_new=False)
        yield from found

    def _whole(self, gate: Gate, file: str, ids: list[str], is_new: bool) -> list[OwnTest]:
        words = self._words_of(file)
        return [OwnTest(gate, id, file, words, is_new) for id in ids]

    def _near_test_data(self, files: Collection[str]) -> list[str]:
        is_data = (path for path in self.test_paths if not patterns.is_runner_setting(path))
        data = [path for path in is_data if "" in files or not patterns.is_test_file(path)]
        folder = posixpath.commonpath(data) if data else None
        while folder is not None:
            if near := [file for file in files if not folder or file.startswith(f"{folder}/")]:
                return near
            folder = posixpath.dirname(folder) if folder else None
        return []

    def _changed_in(
        self, gate: Gate, path: str, ids: Collection[str], added: Collection[str]
    ) -> list[OwnTest]:
        old, new = self._file(self.start, path), self._file(self.end, path)
        old_names = {test.name for test in old.tests}
        by_name: dict[str, list[Definition]] = {}
        for test in new.tests:
            by_name.setdefault(test.name, []).append(test)
        names = {id: _name_in_source(id, new.language) for id in ids}
        # A title that is made when the file runs, as with test.each, matches no id.
        unmatched = by_name.keys() - set(names.values())
        templates = [test for test in new.tests if test.name in unmatched]
        changed_templates = [test for test in templates if test.code not in self._old_tests]
        found, others = [], []
        for id, name in names.items():
            written = by_name.get(name, [])
            changed = [test for test in written if test.code not in self._old_tests]
            code = " ".join(token for test in changed or written for token in test.code)
            is_new = id in added or bool(written and name not in old_names)
            words = self._with_helpers(words_in(code), new) or self._words_of(path)
            own = OwnTest(gate, id, path, words, is_new)
            is_copy = written and not changed and name not in old_names
            if changed or (id in added and not is_copy):
                found.append(own)
            elif not is_copy:
                others.append(own)
        # A table or a helper may have changed, outside any test.
        is_shared = path in self.test_paths and _outside_tests(old) != _outside_tests(new)
        if found or is_shared:
            return found or others
        return [test for test in others if changed_templates and names[test.id] not in by_name]

    @cached_property
    def _old_tests(self) -> set[tuple[str, ...]]:
        """The code of the tests that the changed files had. To move or rename one adds nothing."""
        files = (self._file(self.start, path) for path in self._paths if language_of(path))
        return {test.code for file in files for test in file.tests}

    def _text(self, tree: str, path: str) -> str | None:
        data = self._commits.read(tree, path) if path else None
        return None if data is None else data.decode(errors="replace")

    def _words_of(self, path: str) -> frozenset[str]:
        return frozenset(words_in(self._text(self.end, path) or ""))

    def _with_helpers(self, words: set[str], file: SourceFile) -> frozenset[str]:
        """A test's words, with those of the tables and functions in its file that it names."""
        helpers = (*file.variables, *file.functions) if self._is_test(file.path) else ()
        used = (file.text[one.start : one.end] for one in helpers if one.name in words)
        return frozenset(words | words_in(" ".join(used)))

    @cached_property
    def new_names(self) -> set[str]:
        """The functions, classes, variables and modules that the task gave the product."""
        paths = [path for path in self.product_paths if language_of(path)]
        known = words_in(" ".join(t for p in paths for t in self._file(self.start, p).product_code))
        files = [self._file(self.end, path) for path in paths]
        names = {f.name for it in files for f in it.functions if it.is_product(f.start)}
        names.update(variable.name for file in files for variable in file.variables)
        names.update(_module(path) for path in paths if self._text(self.start, path) is None)
        return names - known

    def leans_on_the_product(self, test: OwnTest) -> bool:
        """Whether an assertion that fails in this test can only be one of the product's."""
        if not language_of(test.file) or any(re.search(_ASSERTS, word) for word in test.words):
            return False
        file = self._file(self.end, test.file)
        own = (
            f for f in file.functions if self._is_test(file.path) or not file.is_product(f.start)
        )
        if any(helper.name in test.words for helper in own):
            return False
        paths = [*filter(language_of, self.product_paths), *self._exercised([test.file])]
        tokens = (token for path in paths for token in self._file(self.end, path).product_code)
        return any(re.fullmatch(r"(debug_)?assert(_eq|_ne)?|AssertionError", t) for t in tokens)

    def with_old_product(self) -> str:
        """The candidate's tree, with the product as it was before the task."""
        tree = self._commits.restore(self.end, self.product_paths, self.start)
        tree = self._with_inline_tests(tree, self.product_paths, self.start, self.end)
        return self._with_work_in_comments(tree, self.product_paths)

    def with_mutant(self, mutant: Mutant) -> str:
        tree = self._commits.edit(self.end, {mutant.file.path: mutant.content})
        return self._with_work_in_comments(tree, [mutant.file.path])

    def _with_work_in_comments(self, tree: str, paths: list[str]) -> str:
        """Add the work's lines as comments, so that a test which only looks for them passes."""
        if not any(re.search(_READS_FILES, word) for test in self.tests for word in test.words):
            return tree
        files = {}
        for path in filter(language_of, paths):
            if (data := self._commits.read(tree, path)) is not None:
                mark = b"\n# " if language_of(path) == "python" else b"\n// "
                has, lines = set(data.splitlines()), self._file(self.end, path).text.encode()
                missing = (mark + line for line in lines.splitlines() if line not in has)
                files[path] = data + b"".join(missing) + b"\n"
        return self._commits.edit(tree, files)

    def with_old_tests(self, tree: str) -> str:
        """This tree, with the tests as they were before the task."""
        restored = self._commits.restore(tree, self.test_paths, self.start)
        return self._with_inline_tests(restored, self._source_paths, tree, self.start)

    def _with_inline_tests(self, tree: str, paths: list[str], product: str, tests: str) -> str:
        pairs = ((self._file(product, p), self._file(tests, p)) for p in paths if p.endswith(".rs"))
        files = {
            a.path: a.with_inline_tests_of(b).encode()
            for a, b in pairs
            if a.text and (a.inline_tests or b.inline_tests)
        }
        return self._commits.edit(tree, files)

    def mutants(self, tests: Collection[OwnTest]) -> list[Mutant]:
        """Of the lines that the task changed, or if it changed only tests, of what they run."""
        mentioned = {word for test in tests for word in test.words}
        holding_tests = {test.file for test in self.tests}
        found: list[Mutant] = []
        if self.product_paths or set(self._source_paths) - holding_tests:
            for path in [path for path in self.product_paths if language_of(path)][:_MAX_FILES]:
                old, new = self._file(self.start, path), self._file(self.end, path)
                found += mutants_of(new, _changed_lines(old.text, new.text))
        else:
            for path in self._exercised({test.file for test in tests}):
                found += mutants_of(self._file(self.end, path))
        return most_telling_first(found, mentioned)

    def _exercised(self, test_files: Collection[str]) -> list[str]:
        """Guess the source files that these tests run, by their names and their folders."""
        words = {word for file in test_files for word in self._words_of(file)}
        stems = {part for file in test_files for part in re.split(r"[/._-]", file)}
        folders, languages = (
            set(map(posixpath.dirname, test_files)),
            set(map(language_of, test_files)),
        )

        def likeness(path: str) -> int:
            folder, name = posixpath.dirname(path), _module(path)
            in_package = bool(words.intersection(folder.split("/"))) or folder in folders
            return 4 * (path in test_files) + 2 * (name in stems) + 2 * (name in words) + in_package

        paths = (
            path
            for path in self._commits.paths(self.end)
            if language_of(path) and (language_of(path) in languages or None in languages)
            if not self._is_test(path) and not re.search(_BESIDE_THE_PRODUCT, path)
        )
        return sorted(paths, key=likeness, reverse=True)[:_MAX_FILES]


def _module(path: str) -> str:
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    return posixpath.basename(folder) if name in ("__init__", "index", "mod", "lib") else name


def _names(gate: Gate, path: str) -> bool:
    """Whether the gate's command names this file."""
    words = re.findall(r"[\w./-]+", gate.run)
    return path in (posixpath.normpath(gate.from_top(word)) for word in words)


def _name_in_source(id: str, language: str | None) -> str:
    """The name of the function, or the title, behind a test's id."""
    name = re.sub(r" #\d+$", "", id)
    if language == "javascript":
        return name.partition("::")[2].rpartition(" > ")[2]
    if language == "go":
        return re.split("::", name, maxsplit=1)[-1].partition("/")[0]
    return name.partition("::")[2].partition("[")[0].rpartition("::")[2]


def _outside_tests(file: SourceFile) -> tuple[str, ...]:
    text = file.text
    for test in reversed(file.tests):
        text = text[: test.start] + " " * (test.end - test.start) + text[test.end :]
    return SourceFile(file.path, text.encode()).product_code


def _changed_lines(old: str, new: str) -> set[int]:
    """The new text's lines that were added or changed, counted from 0."""
    before, after = ([line.strip() for line in text.split("\n")] for text in (old, new))
    lines: set[int] = set()
    for what, _, _, start, end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if what in ("insert", "replace"):
            lines.update(range(start, end))
    return lines
