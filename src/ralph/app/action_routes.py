"""Routes that follow and cancel long actions, and the argument with which a route starts one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Header

from ralph.api.app.long_actions import Action, ActionEnding, ActionKind, ActionProgress, LongActions
from ralph.app.route_arguments import Actions

_T = TypeVar("_T")
router = APIRouter(prefix="/actions", tags=["actions"])


class Accepted(Exception):
    """Ends a request with 202 and its action, which goes on."""

    def __init__(self, action: Action) -> None:
        self.action = action


@dataclass(frozen=True)
class ActionStarter:
    actions: LongActions
    loop: str
    wait: bool

    def __call__(
        self,
        kind: ActionKind,
        title: str,
        work: Callable[[ActionProgress], _T],
        say: Callable[[_T], str | ActionEnding],
        *,
        subject: str = "",
        can_cancel: bool = True,
    ) -> _T:
        """Start `work` as a long action. `say` words its result for the person."""
        action, result = self.actions.start(
            self.loop, kind, title, work, say, subject=subject, can_cancel=can_cancel
        )
        if not self.wait:
            raise Accepted(action)
        return result.result()


def _starter(id: str, actions: Actions, prefer: Annotated[str, Header()] = "") -> ActionStarter:
    return ActionStarter(actions, id, wait="respond-async" not in prefer)


LongAction = Annotated[ActionStarter, Depends(_starter)]


@router.get("")
def list_actions(actions: Actions) -> list[Action]:
    """Long actions that are under way, and those that ended lately."""
    return actions.listed()


@router.post("/{number}/cancel")
def cancel_action(actions: Actions, number: int) -> None:
    actions.cancel(number)


@router.post("/{number}/dismiss")
def dismiss_action(actions: Actions, number: int) -> None:
    actions.dismiss(number)
