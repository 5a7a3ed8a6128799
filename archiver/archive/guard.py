"""The triggers that keep a copy of the primary from writing to archived partitions.

They are defined in sql/routines/primary/server_link.sql.
"""

from archiver.db.sql import Name, Sql, sql


def update(parent: Name) -> Sql:
    """The statement that ends every change to which of a parent's partitions are foreign tables."""
    return sql("CALL archiver.guard({})", parent.quoted)
