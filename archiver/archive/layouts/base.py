"""What the engine needs from a way of storing rows. The defaults suit a plain table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from archiver.catalog.definition import Column, Definition, Index
from archiver.catalog.digest import row_hash
from archiver.db import Session
from archiver.db.sql import Name, Sql, all_of, ident, idents, load, raw, sql, when
from archiver.errors import ArchiverError
from archiver.periods import Key
from archiver.schema.obstacles import Obstacle
from archiver.tables.model import Bounds

# The net changes of one batch, in a temporary table: the columns, archiver_image (the row as
# text) and archiver_n (copies to add or, if negative, to remove).
CHANGES = Name("pg_temp", "archiver_changes")
# Rows to remove are looked up by index until one pass over the table is cheaper. A lookup through
# BRIN takes about as long as hashing this many pages.
PAGES_PER_LOOKUP = 10
ALWAYS_LOOKED_UP = 100


@dataclass(frozen=True)
class TableSpec:
    """The table that a layout is to build."""

    relation: Name  # to read rows from and write them to
    like: Definition
    key: Key
    bounds: Bounds
    order_by: tuple[str, ...]
    unproven: frozenset[str] = frozenset()  # generated columns that only the target can compute
    kept: tuple[Index, ...] = ()  # on an archive, those that `keep_indexes` asks for

    def stored_as(self, names: Mapping[str, str]) -> "TableSpec":
        """The same table with other names for its columns, as on an archive."""
        columns = tuple(replace(c, name=names[c.name], label=c.name) for c in self.like.columns)
        indexes = tuple(
            replace(index, columns=tuple(names[name] for name in index.columns))
            for index in self.like.indexes
        )
        return replace(
            self,
            like=replace(self.like, columns=columns, indexes=indexes),
            key=replace(self.key, column=names[self.key.column]),
            order_by=tuple(names[name] for name in self.order_by),
        )

    @property
    def series(self) -> tuple[str, ...]:
        return self.order_by[: self.order_by.index(self.key.column)]

    @property
    def keys(self) -> list[Index]:
        return [index for index in self.like.indexes if index.enforces]

    def columns(self, names: Sequence[str]) -> list[Column]:
        return [self.like.column(name) for name in names]


class Layout(ABC):
    """Builds one table and applies changes to it.

    The engine calls `survey`, `create`, `export`, then `cluster` if need be, `index` and
    `open_for_writes`; and for each batch of changes `remove` and `insert`.
    """

    # The kinds of obstacle that this layout adds to those of any foreign partition.
    refused_obstacles: frozenset[Obstacle] = frozenset()
    # Whether a row of the bulk table holds many of the application's.
    is_batched = False

    def __init__(self, spec: TableSpec) -> None:
        self.spec = spec
        self.relation = spec.relation
        self.columns = tuple(
            c for c in spec.like.columns if not c.virtual and c.name not in spec.unproven
        )
        self.writable = [column.name for column in self.columns if not column.generated]

    @staticmethod
    def tables(relation: Name) -> list[Name]:
        """The tables that hold the data: the bulk first, and last the one that takes new rows."""
        return [relation]

    def refusals(self) -> Iterator[ArchiverError]:
        """Why this layout cannot hold the partition."""
        return iter(())

    # Loading

    @abstractmethod
    def create(self, session: Session) -> None:
        """Make the empty tables."""

    def survey(self, source: Session, sample: Callable[[float], Sql], rows: int) -> None:  # noqa: B027
        """Look at the data first. `sample` gives a FROM item with a fraction of about `rows`."""

    def export(self, rows: Sql) -> Sql:
        """The query over a FROM item that fills `loaded_columns` of the bulk table, in order."""
        columns, order = idents(self.loaded_columns), idents(self.sort_columns)
        return sql("SELECT {} FROM {} ORDER BY {}", columns, rows, order)

    @property
    def bulk(self) -> Name:
        return self.tables(self.relation)[0]

    @property
    def loaded_columns(self) -> Sequence[str]:
        return self.writable

    @property
    def sort_columns(self) -> Sequence[str]:
        return self.spec.order_by

    def is_ordered(self, session: Session) -> bool:
        if not self.sort_columns:
            return True
        columns = idents(self.sort_columns)
        query = load("layouts/is_ordered", table=self.bulk, name=self.bulk.quoted, columns=columns)
        return bool(session.value(query))

    def cluster(self, session: Session) -> None:
        index = self.bulk.plus("_sort")
        parts = {"table": self.bulk, "index": index, "name": ident(index.name)}
        with session.transaction():
            session.execute(load("layouts/cluster", columns=idents(self.sort_columns), **parts))
        self.freeze(session)  # CLUSTER empties the visibility map

    def freeze(self, session: Session) -> None:
        """Leave the bulk as COPY FREEZE would, so that no later read or vacuum rewrites it."""
        session.execute(sql("VACUUM (FREEZE, TRUNCATE false) {}", self.bulk))

    @abstractmethod
    def index(self, session: Session) -> None:
        """Build what reading needs, while others may be reading the loaded rows."""

    @abstractmethod
    def open_for_writes(self, session: Session) -> None:
        """Add the constraints, columns and triggers that later rows need."""

    # Applying CHANGES

    def remove(self, session: Session) -> int:
        """Delete the copies that CHANGES asks for, as far as they exist. Returns how many."""
        key, table = ident(self.spec.key.column), self.tables(self.relation)[-1]
        span = "SELECT min({key})::text, max({key})::text, every({key} IS NOT NULL), count(*)"
        first, last, all_set, count = session.row(
            sql(span + " FROM {changes} WHERE archiver_n < 0", key=key, changes=CHANGES)
        )
        lookup = self.spec.columns([*self.spec.series, self.spec.key.column])
        find = load(
            "layouts/remove",
            table=table,
            changes=CHANGES,
            hash=row_hash(self.columns),
            match=all_of(same(c, "t", "c") for c in lookup if c.comparable),
            within=sql("{} BETWEEN {} AND {}", key, first, last) if all_set else raw("true"),
            image=image(self.columns, "t"),
        )
        # The planner misjudges BRIN, and a new table's size, enough to choose a quadratic plan.
        scan = count > ALWAYS_LOOKED_UP and count * PAGES_PER_LOOKUP > session.value(
            load("layouts/pages", table=table.quoted)
        )
        with _without_plans(session, *(("nestloop", "mergejoin") if scan else ())):
            holding = session.column(find)
        with _without_plans(session, "seqscan"):
            deletes = (load("layouts/remove_doomed", table=raw(n), name=n) for n in holding)
            return sum(session.execute(delete).rowcount for delete in deletes)

    def after_large_batch(self, session: Session) -> None:
        """Keep the search for a row as quick as it was: the last batch has only the lock budget."""
        table = self.tables(self.relation)[-1]
        session.execute(load("layouts/summarize", table=table.quoted))

    def insert(self) -> Sql:
        """The statement that adds the copies that CHANGES asks for.

        The source has enforced the keys, so it goes past the triggers that would search for them.
        """
        return self._insert(self.tables(self.relation)[-1], raw("true"))

    def insert_new(self, part: Sql) -> Sql:
        """`insert` for some of CHANGES, leaving out rows whose key the table has already."""
        return sql("{} ON CONFLICT DO NOTHING", self._insert(self.relation, part))

    def _insert(self, table: Name, part: Sql, flag: str | None = None) -> Sql:
        """In the order that keeps BRIN ranges narrow. `flag` is one more column, set to true."""
        return sql(
            "INSERT INTO {table} ({columns}{flag}) OVERRIDING SYSTEM VALUE SELECT {columns}{set}"
            " FROM (SELECT * FROM {changes} WHERE archiver_n > 0 AND {part} ORDER BY {order}) AS c,"
            " generate_series(1, archiver_n) AS archiver_i WHERE (true)",
            table=table,
            columns=idents(self.writable),
            flag=when(flag, ", {}", ident(flag or "")),
            set=when(flag, ", true"),
            changes=CHANGES,
            part=part,
            order=idents(self.spec.order_by),
        )


@contextmanager
def _without_plans(session: Session, *kinds: str) -> Iterator[None]:
    """Within a transaction, switch some of the planner's methods off for a block."""
    settings = [ident(f"enable_{kind}") for kind in kinds]
    session.run(*(sql("SET LOCAL {} = off", setting) for setting in settings))
    yield
    session.run(*(sql("SET LOCAL {} TO DEFAULT", setting) for setting in settings))


def image(columns: Sequence[Column], *qualifier: str) -> Sql:
    """A row as text that is equal only for identical rows."""
    names = idents((column.name for column in columns), *qualifier)
    return sql('ROW({})::text COLLATE "C"', names)


def same(column: Column, left: str, right: str) -> Sql:
    """IS NOT DISTINCT FROM, in a form that can use an index."""
    test = "{a} = {b}" if column.not_null else "({a} = {b} OR {a} IS NULL AND {b} IS NULL)"
    return sql(test, a=ident(left, column.name), b=ident(right, column.name))
