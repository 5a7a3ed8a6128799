"""Knowing a partition through its rewrites, each of which makes a new table.

An export may be replaced by the same partition, but not by one that was made after it was dropped.
"""

from archiver.db import Session
from archiver.db.sql import Name, Sql, load, sql


def first(session: Session, oid: int) -> int:
    """The first local table of the partition that this one holds or held."""
    query = sql("SELECT first FROM archiver.lineage WHERE relation = {}::oid", oid)
    return int(session.value(query) or oid)


def continues(new: Name, old_oid: int) -> Sql:
    """The statement that records a table as the successor of another."""
    return load("export/lineage", new=new.quoted, old=old_oid)
