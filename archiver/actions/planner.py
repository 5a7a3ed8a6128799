"""From the configuration, what was observed and the date to a list of actions. Pure."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache

from archiver.actions.base import Action, Night
from archiver.archive.overview import TableState
from archiver.config import Config
from archiver.discovery import modules_of


def plan(config: Config, states: Iterable[TableState], now: datetime) -> list[Action]:
    """All that is due, the most urgent first."""
    planned: list[Action] = []
    for state in states:
        for kind in _nightly_kinds():
            for action in list(kind.due(Night(state, config, now))):
                planned.append(action)
                state = replace(state, table=action.expected(state.table))
    return sorted(planned, key=lambda action: action.rank)


@cache
def _nightly_kinds() -> list[type[Action]]:
    values = (value for module in modules_of("archiver.actions") for value in vars(module).values())
    kinds = {v for v in values if isinstance(v, type) and issubclass(v, Action) and v.priority}
    return sorted(kinds, key=lambda kind: kind.priority)
