"""The part of `init` that lets a move hand a partition's statistics to its foreign table."""

from archiver.archive.statistics import CARRY
from archiver.catalog.servers import has_superuser_procedure
from archiver.db.sql import ident, load
from archiver.setup.script import Script


def plan_statistics(script: Script) -> None:
    """Call it after the schema is planned."""
    if not has_superuser_procedure(script.own, CARRY):
        script.add_superuser(
            load("setup/carry_statistics", role=ident(script.role)),
            if_refused="moves gather statistics the slow way until `init` is run with a superuser",
        )
