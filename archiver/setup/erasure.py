"""The part of `init` that lets `erase` remove planner statistics."""

from archiver.db.sql import ident, load
from archiver.erasure.traces import can_forget_statistics
from archiver.setup.script import Script


def plan_erasure(script: Script, schema: str) -> None:
    """Call it after the schema is planned."""
    if not can_forget_statistics(script.own, schema):
        script.add_superuser(
            load("setup/forget_statistics", schema=ident(schema), role=ident(script.role)),
            if_refused="`erase` cannot clear the statistics of a table that it empties"
            " until `init` has been run with a superuser",
        )
