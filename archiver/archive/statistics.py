"""The planner's statistics that autovacuum never gathers: a parent's, and a foreign table's.

Moving rows does not change a parent's. So they are gathered when there are none, and again each
time that the table has doubled, rather than reading every archived partition after each move.
"""

from archiver.catalog.servers import has_superuser_procedure
from archiver.db import PRIMARY, Context, DatabaseError, Purpose, Session, UnreachableError
from archiver.db.locks import giving_way
from archiver.db.sql import Name, load, sql
from archiver.tables.model import Table

# No plan for fewer rows than this is slow.
MIN_ROWS = 10_000
CARRY_STATISTICS = Name("archiver", "carry_statistics")


def parent_lacks(session: Session, parent: Name) -> bool:
    query = load("archive/parent_lacks_statistics", parent=parent.quoted, min_rows=MIN_ROWS)
    return bool(session.value(query))


def analyze_parent(context: Context, table: Table) -> None:
    """Gather a parent's statistics, without gathering those of its foreign partitions again.

    ANALYZE would go on to each partition, and fetch all rows of a columnar one. It skips those on
    which another session has its kind of lock, which COMMENT takes and no query waits for.
    """
    reader, helper = (context.session(PRIMARY, p) for p in (Purpose.READER, Purpose.HELPER))
    foreign = [p.foreign_table for p in table.partitions if p.tier == "archived"]
    containers = [p.name for p in table.partitions if p.parts]
    with giving_way(context, reader, helper), helper.transaction(rollback=True):
        helper.run(*(sql("COMMENT ON TABLE {} IS NULL", name) for name in containers))
        helper.run(*(sql("COMMENT ON FOREIGN TABLE {} IS NULL", name) for name in foreign))
        reader.execute(sql("ANALYZE (SKIP_LOCKED) {}", table.name))


def analyze_before_move(context: Context, table: Table) -> None:
    """Gather what is lacking while the rows are still at hand. A failure leaves it to `run`."""
    if parent_lacks(context.primary, table.name):
        try:
            analyze_parent(context, table)
        except UnreachableError:
            raise
        except DatabaseError as error:
            context.report.warning(f"could not analyze {table.name}: {error.message}")


def carry(context: Context, source: Name, foreign: Name, rows: int, pages: int) -> bool:
    """Give a new foreign table fresh statistics of its local source. False if we may not."""
    session = context.session(PRIMARY, Purpose.HELPER)
    if not has_superuser_procedure(session, CARRY_STATISTICS):
        return False
    with giving_way(context, session):
        session.execute(sql("ANALYZE {}", source))
    arguments = source.quoted, foreign.quoted, rows, pages
    session.execute(sql("CALL {}({}, {}, {}, {})", CARRY_STATISTICS, *arguments))
    return True
