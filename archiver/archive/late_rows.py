"""The rows of archived periods that are on the primary, in the local parts of containers."""

from dataclasses import dataclass, replace

from archiver.archive.projection import GATHERED, Projection
from archiver.catalog.digest import Digest, digest
from archiver.db import PRIMARY, Context, Purpose, Session
from archiver.db.locks import giving_way
from archiver.db.pipe import pipe
from archiver.db.sql import Sql, sql
from archiver.periods import Span
from archiver.schema import id_ranges
from archiver.tables.model import Table


@dataclass(frozen=True)
class LateRows:
    rows: int
    mergeable: int  # those that a compaction would take to the archive now


def gather(
    context: Context, late: Projection, reader: Session, archived: Projection, *then: Sql
) -> Digest:
    """Copy a local part into a transaction on its archive, for reading it `with_gathered`.

    Returns the digest of its rows. `then` are statements for the same snapshot of the primary.
    """
    primary = context.session(PRIMARY, Purpose.READER)
    create = "CREATE TEMP TABLE {} ON COMMIT DROP AS SELECT * FROM {} WITH NO DATA"
    reader.execute(sql(create, GATHERED, replace(archived, with_gathered=False).rows()))
    with giving_way(context, primary), primary.transaction(one_snapshot=True):
        query = sql("SELECT * FROM {}", late.rows())
        pipe(primary, query, reader, sql("{}", GATHERED), binary=archived.binary)
        primary.run(*then)
        return digest(primary, late.rows(), late.columns)


def count(context: Context, table: Table) -> dict[Span, LateRows]:
    """For each container of a table that has any."""
    primary, found = context.primary, {}
    for p in table.partitions:
        if not (p.archived and p.late and p.id_column and primary.has_rows(p.late)):
            continue
        recent_from = id_ranges.first_recent(primary, table, p.id_column, p.span, context.now)
        late = id_ranges.count(primary, sql("{}", p.late), p.id_column, recent_from)
        staying = late.recent if id_ranges.are_few(late.recent, p.archived.rows + late.rows) else 0
        found[p.span] = LateRows(late.rows, late.rows - staying)
    return found
