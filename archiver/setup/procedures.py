"""The part of `init` that has a superuser install the procedures that write to the catalogs.

Each is planned after the schema that it goes into, and only if it is missing.
"""

from archiver.archive.statistics import CARRY_STATISTICS
from archiver.catalog.servers import has_superuser_procedure
from archiver.db.sql import Name, Sql, ident, load
from archiver.erasure.traces import forget_statistics
from archiver.schema.foreign_keys import CARRY_VALIDITY
from archiver.setup.script import Script


def plan_carry_statistics(script: Script) -> None:
    """Lets a move hand a partition's statistics to its foreign table."""
    name, check = CARRY_STATISTICS, load("setup/require_own_copy", kind="f")
    create = load("setup/carry_statistics", name=name, require_own_copy=check)
    _plan(script, name, create, "moves gather statistics the slow way")


def plan_carry_validity(script: Script) -> None:
    """Lets a local copy take over a partition's foreign keys without a scan."""
    name, check = CARRY_VALIDITY, load("setup/require_own_copy", kind="r")
    create = load("setup/carry_validity", name=name, require_own_copy=check)
    _plan(script, name, create, "partitions with a foreign key cannot be clustered")


def plan_forget_statistics(script: Script, schema: str) -> None:
    """Lets `erase` remove planner statistics."""
    name = forget_statistics(schema)
    create = load("setup/forget_statistics", name=name)
    _plan(script, name, create, "`erase` cannot clear the statistics of a table that it empties")


def _plan(script: Script, name: Name, create: Sql, without_it: str) -> None:
    if not has_superuser_procedure(script.own, name):
        script.add_admin(
            load("setup/procedure", name=name, create=create, role=ident(script.role)),
            if_refused=f"{without_it} until `init` has been run with a superuser",
        )
