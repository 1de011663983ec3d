"""Knows a task again after it was moved, renumbered or lightly reworded, in any format.

The journal keeps a task's history under its key, which is its first id and title. `identify` gives
each task of a plan its own key, and a fresh one to a task that only took another's place.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import SequenceMatcher
from functools import cached_property, lru_cache

from ralph.core.events import SeenTask, TaskRef, TasksSeen
from ralph.core.state import State
from ralph.core.tasks import Plan, Task
from ralph.plans.vocabulary import folded, status_of

_MARKS = re.compile(r"(?im)\[[^\]\n]?\]|^\W*(status|state)\W.*$|\W\(?(done|open|pending)\)?$")
_UNDER = "Listed under:"  # in a description, before the task's heading
_NEGATIONS = {"no", "not", "never", "don", "dont", "without", "remove", "revert", "undo"}
_MOST_COMPARED = 40_000  # pairs of titles; with more, the plan is taken for a new one


@dataclass(frozen=True, slots=True)
class _KeyedTask(Task):
    """A task whose key isn't made of its present id and title."""

    uid: str = ""

    @property
    def key(self) -> str:
        return self.uid


def identify(plan: Plan, state: State) -> Plan:
    """Return the plan with each task under the key of its own history."""
    return Matching(plan, state).plan if plan.files and state.seen else plan


def text_hash(task: Task) -> str:
    """Hash what the task asks for, apart from its title and its marks."""
    return _text(task.description, task.criteria, task.check)[0]


def plan_hash(plan: Plan) -> str:
    whole = "\n".join(task.title + text_hash(task) for task in plan.tasks)
    return hashlib.sha256(whole.encode(errors="replace")).hexdigest()[:12]


@lru_cache(20_000)
def _text(description: str, criteria: tuple[str, ...], check: str | None) -> tuple[str, str]:
    lines = _MARKS.sub("", "\n".join([description, *criteria, check or ""])).splitlines()
    text = " ".join(word for line in lines if not status_of(line[:40]) for word in line.split())
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12], text[:200]


@dataclass
class Matching:
    """Pairs the tasks that the journal has seen with those of a plan, the surest pairs first."""

    given: Plan
    state: State
    unsure: list[tuple[SeenTask, list[Task]]] = field(default_factory=list)  # and who it may be
    _keys: dict[int, str] = field(default_factory=dict)  # by place in the plan

    def __post_init__(self) -> None:
        self._left = dict(self.state.seen)
        self._titles = Counter(task.title for task in self.given.tasks)
        # An id that the plan gives. A place counts as one for journals that have no texts.
        self._pair(
            lambda old: (old.task.id, old.task.title),
            lambda new: (new.task.id, new.task.title),
            lambda old, task: old.text is None or self._same_by_id(old, task),
        )
        self._pair(_content, _content, lambda old, task: True)
        self._pair(_by_neighbour, _by_neighbour, lambda old, task: not old.gone)
        self._pair(_only_title, _only_title, self._same_by_title)
        self._pair_reread()
        self._pair_reworded()

    @cached_property
    def plan(self) -> Plan:
        tasks, taken = list(self.given.tasks), set(self.state.seen)
        for place, task in enumerate(tasks):
            key = self._keys.get(place, own := f"{task.id}\n{task.title}")
            while place not in self._keys and key in taken:
                key += "\n"
            if key != task.key:
                values = {one.name: getattr(task, one.name) for one in fields(Task)}
                tasks[place] = Task(**values) if key == own else _KeyedTask(**values, uid=key)
        return replace(self.given, tasks=tuple(tasks))

    def news(self, also: Iterable[Task] = ()) -> TasksSeen:
        """Describe what the journal lacks: tasks that changed or left, and those in `also`."""
        seen, wanted = self.state.seen, {task.key for task in also}
        changed = []
        for place, task in enumerate(self.plan.tasks):
            if place in self._keys or task.key in wanted:
                now, old = self.describe(place), seen.get(task.key)
                renamed = old and old.task.id != task.id and not task.numbered
                if now != old or renamed or (old and old.task.title != task.title):
                    changed.append(replace(now, task=TaskRef.to(task)))
        waiting = {old.task.key for old, _ in self.unsure}
        left = (old for key, old in self._left.items() if not (old.gone or key in waiting))
        gone = (replace(old, gone=True) for old in left)
        return TasksSeen((*changed, *gone), plan_hash(self.given))

    def as_the_same(self, task: Task, key: str) -> TasksSeen:
        """Return the event that gives a task of the plan the history that is kept under `key`."""
        seen = self.describe(self.given.tasks.index(task))
        return TasksSeen(
            (replace(seen, task=TaskRef(task.id, task.title, key)),), self.state.seen_plan
        )

    def describe(self, place: int) -> SeenTask:
        task = self.given.tasks[place]
        twins = (
            self._twins[task.title, text_hash(task)] if self._titles[task.title] > 1 else [place]
        )
        return SeenTask(
            TaskRef(task.id, task.title, self._keys.get(place, "")),
            *_text(task.description, task.criteria, task.check),
            namesakes=self._titles[task.title],
            twins=(twins.index(place) + 1, len(twins)),
            after=self.given.tasks[place - 1].title if place and twins[1:] else "",
        )

    @cached_property
    def _twins(self) -> dict[tuple[str, str], list[int]]:
        found = defaultdict(list)
        for place, task in enumerate(self.given.tasks):
            found[task.title, text_hash(task)].append(place)
        return found

    def _pair(
        self,
        of_old: Callable[[SeenTask], Hashable],
        of_new: Callable[[SeenTask], Hashable],
        fits: Callable[[SeenTask, Task], bool],
    ) -> None:
        """Pair those with the same value, if no other task of the plan has it."""
        titles, places = {old.task.title for old in self._left.values()}, defaultdict(list)
        for place, task in enumerate(self.given.tasks):
            if task.title in titles and place not in self._keys:
                places[of_new(self.describe(place))].append(place)
        newest_first = [*reversed(self._left.values())]
        for old in sorted(newest_first, key=lambda old: old.gone):
            found = places.get(value := of_old(old), [])
            if value and len(found) == 1 and fits(old, self.given.tasks[found[0]]):
                self._take(old, found.pop())

    def _take(self, old: SeenTask, place: int) -> None:
        self._keys[place] = old.task.key
        del self._left[old.task.key]

    def _same_by_id(self, old: SeenTask, task: Task) -> bool:
        if task.numbered or old.namesakes > 1 or self._titles[task.title] > 1:
            return not task.numbered and old.text == text_hash(task) and old.twins[1] == 1
        return not old.gone or old.text == text_hash(task)

    def _same_by_title(self, old: SeenTask, task: Task) -> bool:
        start = _text(task.description, task.criteria, task.check)[1]
        if old.text is None:
            return task.numbered
        if old.gone or (old.task.key in self.state.done and task.status != "done"):
            return old.text == text_hash(task)
        (was, _, was_under), (now, _, under) = (t.partition(_UNDER) for t in (old.start, start))
        alike = was and now and (_likeness(was, now) >= 0.7 or was in now or now in was)
        moved = was_under[:20] != under[:20]
        return bool(alike or old.task.key in self.state.done or not (moved or (was and now)))

    def _pair_reread(self) -> None:
        """A journal with no texts may have a number or a status in a title, as it was read then."""
        olds = {old.task.id: old for old in self._left.values() if old.text is None}
        for place, task in enumerate(self.given.tasks) if olds else ():
            for old in filter(None, (olds.get(task.id), olds.get(str(place + 1)))):
                rest = old.task.title.replace(task.title, "", 1).replace(task.id, "", 1)
                if (
                    place not in self._keys
                    and old.task.key in self._left
                    and rest != old.task.title
                ):
                    if not (word := folded(rest)) or status_of(word):
                        self._take(old, place)

    def _pair_reworded(self) -> None:
        left = [old for old in self._left.values() if not old.gone and old.text is not None]
        free = [place for place in range(len(self.given.tasks)) if place not in self._keys]
        for old in left if len(left) * len(free) <= _MOST_COMPARED else ():
            tasks = {p: self.given.tasks[p] for p in free if p not in self._keys}
            alike = [p for p, task in tasks.items() if self._may_be(old, task)]
            sure = [p for p in alike if self._lightly_reworded(old, tasks[p])]
            if len(sure) == 1 and old.task.title not in self._titles:
                self._take(old, sure[0])
            elif alike and self._has_something_to_lose(old, [tasks[p] for p in alike]):
                self.unsure.append((old, [tasks[place] for place in alike]))

    def _may_be(self, old: SeenTask, task: Task) -> bool:
        same_id = old.task.id == task.id and not task.numbered
        if old.after and old.after not in self._titles and self._titles[task.title] < old.namesakes:
            return False  # one twin has left, and so has the task above this one
        if old.task.title == task.title:
            return same_id or old.text == text_hash(task) or old.namesakes == 1
        if same_id and old.text == text_hash(task) and len(old.start) > 40:
            return True
        return _likeness(old.task.title, task.title) >= (0.6 if same_id else 0.75)

    def _lightly_reworded(self, old: SeenTask, task: Task) -> bool:
        if old.text != text_hash(task) and (task.numbered or old.task.id != task.id):
            return False
        if old.task.key in self.state.done and old.task.key not in self.state.unticked:
            return task.status == "done"  # a ticked task can only gain from its history
        says_much = len(old.start.partition(_UNDER)[0]) > 40
        return (says_much and old.text == text_hash(task)) or same_words(old.task.title, task.title)

    def _has_something_to_lose(self, old: SeenTask, tasks: Sequence[Task]) -> bool:
        key = old.task.key
        if key in self.state.done:
            return key in self.state.unticked and any(task.status == "open" for task in tasks)
        record = self.state.records.get(key)
        waits = key in self.state.awaiting_person()
        return waits or bool(record and (record.needs_verdict or record.answers or record.landed))


def _content(seen: SeenTask) -> Hashable:
    return seen.task.title, seen.text, seen.twins, seen.after


def _by_neighbour(seen: SeenTask) -> Hashable:
    return seen.after and (seen.task.title, seen.text, seen.after)


def _only_title(seen: SeenTask) -> Hashable:
    return seen.namesakes == 1 and seen.task.title


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.casefold(), other.casefold(), autojunk=False).ratio()


def same_words(one: str, other: str) -> bool:
    """Whether two titles differ only in case, punctuation, a typo, or a few added words."""
    short, long = sorted((re.findall(r"\w+", title.casefold()) for title in (one, other)), key=len)
    missing, added = set(short) - set(long), set(long) - set(short)
    if len(missing) == len(added) == 1 and len(short) == len(long):
        words = missing.pop(), added.pop()
        return (
            all(map(str.isalpha, words)) and words[0][0] == words[1][0] and _likeness(*words) >= 0.8
        )
    weighty = any(word.isdigit() or word in _NEGATIONS for word in added)
    return not (missing or weighty) and len(added) <= (len(short) + 1) // 2
