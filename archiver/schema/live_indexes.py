"""Building indexes on a partition that is in use."""

from collections.abc import Sequence

from archiver.catalog.definition import CLUSTERED_MARK, Index, describe
from archiver.db import PRIMARY, Context, Purpose
from archiver.db.locks import giving_way, run_with_locks
from archiver.db.sql import Name, load, raw, sql
from archiver.journal import store
from archiver.schema import ddl

_BUILDING = "archiver_building_"


def is_unfinished(index: Index) -> bool:
    """Whether an interrupted build has left it. The next `add_missing` drops it."""
    return (index.name or "").startswith(_BUILDING)


def add_missing(context: Context, partition: Name, indexes: Sequence[Index]) -> list[str]:
    """Build those that it lacks, without blocking writers. Returns their names.

    No index of the application's can stand in for the one that marks a clustered partition.
    """
    session = context.session(PRIMARY, Purpose.READER)
    for leftover in session.column(load("setup/unfinished_indexes", table=partition.quoted)):
        session.execute(sql("DROP INDEX CONCURRENTLY {}", raw(leftover)))
    present = describe(session, partition).indexes
    jobs = {index.signature for index in present}
    missing = [i for i in indexes if i.signature not in jobs or i.comment == CLUSTERED_MARK]
    names = ddl.index_names(session, partition, missing)
    for name, index in zip(names, missing, strict=True):
        building = _BUILDING + store.new_id()
        with giving_way(context, session):  # a failure ends the session, and the setting with it
            session.execute(sql("SET default_tablespace = {}", index.tablespace or ""))
            session.execute(ddl.build_index(partition, index, building, concurrently=True))
            session.execute("SET default_tablespace = ''")
        run_with_locks(
            context,
            f"adding {name}",
            [partition],
            *ddl.rename(Name(partition.schema, building), Name(partition.schema, name)),
            *ddl.promote_index(partition, index, name),
            sql("COMMENT ON INDEX {} IS {}", Name(partition.schema, name), index.comment),
        )
    return names
