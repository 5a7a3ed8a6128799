"""A table in the shape of Zabbix's history, filled with made-up readings."""

from datetime import UTC, datetime
from typing import Any

import psycopg
from dateutil.relativedelta import relativedelta

from archiver.db.sql import ident, load, sql

COLUMNS = (
    "itemid bigint NOT NULL, clock integer NOT NULL, value float8 NOT NULL, ns integer NOT NULL"
)


def month_bounds(month: str) -> tuple[int, int]:
    start = datetime.strptime(month, "%Y-%m").replace(tzinfo=UTC)
    return int(start.timestamp()), int((start + relativedelta(months=1)).timestamp())


def create(connection: psycopg.Connection[Any], months: list[str], table: str = "history") -> None:
    connection.execute(
        sql(f"CREATE TABLE {{table}} ({COLUMNS}) PARTITION BY RANGE (clock)", table=ident(table))
    )
    # Before any rows, so that the index has the size of one that has grown by inserts.
    connection.execute(sql("CREATE INDEX ON {} (itemid, clock)", ident(table)))
    for month in months:
        start, end = month_bounds(month)
        connection.execute(
            sql(
                "CREATE TABLE {name} PARTITION OF {table} FOR VALUES FROM ({start}) TO ({end})",
                name=ident(f"{table}_y{month.replace('-', 'm')}"),
                table=ident(table),
                start=start,
                end=end,
            )
        )


def fill(
    connection: psycopg.Connection[Any],
    month: str,
    series: int,
    step: int = 60,
    table: str = "history",
) -> None:
    """One reading of each series every `step` seconds."""
    start, end = month_bounds(month)
    readings = load(
        "sandbox/readings", table=ident(table), start=start, end=end, step=step, series=series
    )
    connection.execute(readings)
