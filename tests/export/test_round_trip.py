"""Export then import gives back the same rows, whatever they are, and DuckDB reads them too."""

import math
from decimal import Decimal

import pyarrow.parquet
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from psycopg import sql

from archiver.export import parquet
from tests.relocate.test_round_trip import NAMES, TOASTED, TYPES, VALUES
from tests.support import exports
from tests.support.site import FEBRUARY, IN_JANUARY, JANUARY, open_site

MORE = VALUES | {
    "text": [*VALUES["text"], "\ufeffmark", "\\.", "a\n\\.\nb", "\r", "a\r\nb", '"', "NaN"],
    "real": [*VALUES["real"], "-Infinity", "1e-45", "3.4028235e38", "7.038531e-26"],
    "numeric": [*VALUES["numeric"], "Infinity", "-Infinity"],
    "numeric(20, 0)": ["18446744073709551615", "0"],
    "numeric(12, 10)": ["0", "-0.0000000001", "99.5"],
    "numeric(6, 2)": ["NaN", "1.5"],
    "numeric(3, -2)": ["12300"],
    "numeric(50, 2)": ["1e47"],
    "smallint": ["-32768"],
    "date": [
        "infinity",
        "-infinity",
        "4713-01-01 BC",
        "0001-02-29 BC",
        "5874897-12-31",
        "2018-01-01",
    ],
    "timestamp": ["-infinity", "12345-02-28 01:02:03.04", "1969-12-31 23:59:59.999999"],
    "timestamp(0)": ["294276-12-31 23:59:59", "2018-01-01"],
    "timestamptz(3)": ["0001-01-01 00:00+00", "9999-12-31 23:59:59.999+00"],
    "time": ["00:00", "23:59:59.999999"],
    "time(0)": ["24:00"],
    "timetz": ["01:02+03"],
    "bit(3)": ["101"],
    "inet": ["10.0.0.1", "::1/64"],
}
EVERY_TYPE = (
    "clock",
    {f"c{n}": kind for n, kind in enumerate(MORE)},
    [
        (JANUARY + n, *([None, *some][n % (len(some) + 1)] for some in MORE.values()))
        for n in range(15)
    ],
)


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from([*NAMES, "period"]), min_size=1, max_size=7, unique=True))
    columns = {name: draw(st.sampled_from(list(MORE))) for name in names[1:]}
    row = st.tuples(
        st.integers(JANUARY, JANUARY + 2),
        *(st.sampled_from([None, *MORE[kind]]) for kind in columns.values()),
    )
    return names[0], columns, draw(st.lists(row, max_size=20))


@settings(max_examples=5, phases=[Phase.explicit, Phase.generate])
@given(table=tables(), tier=st.sampled_from(["hot", "rows", "columnar"]))
@example(table=EVERY_TYPE, tier="rows")
@example(table=("b", {"period": "text"}, [(JANUARY, "\ufeff"), (JANUARY, None)]), tier="hot")
def test_any_columns_and_values(servers, table, tier):
    key, columns, rows = table

    def q(name):
        return sql.Identifier(name).as_string()

    with open_site(servers.primary, servers.archive) as site:
        definitions = "".join(f"{q(name)} {kind}, " for name, kind in columns.items())
        site.sql(f"""{TYPES}
            CREATE TABLE history ({definitions} {q(key)} int) PARTITION BY RANGE ({q(key)});
            CREATE TABLE "an/other" (LIKE history) PARTITION BY RANGE ({q(key)});
            CREATE TABLE "p ;'" PARTITION OF history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY})""")
        for time, *values in rows:
            quoted = (sql.quote(TOASTED if v == "toasted" else v) for v in (*values, time))
            site.sql(f"INSERT INTO history VALUES ({', '.join(quoted)})")
        site.configure(order_by=[key])
        site.configure('"an/other"')
        site.init()
        before, place = site.rows(), site.folder / "lake"
        if tier != "hot":
            site.run("move", "2018-01", "--table", "history", "--layout", tier)
        site.run("export", "2018-01", "--to", str(place))
        site.run("import", "2018", "--from", f"{place}/public.history", "--table", '"an/other"')
        assert site.rows('"an/other"') == before
        assert exports.count(place) == len(rows)
        if "period" in columns:
            nulls = "SELECT count(*) FROM history WHERE period::text IS NULL"
            assert exports.count(place, "period IS NULL") == site.value(nulls)


def test_duckdb_gets_the_same_answers_from_every_tier(site, monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_BYTES", 1)
    monkeypatch.setattr(parquet, "FILE_BYTES", 20_000)
    site.history(months=("2018-01", "2018-02", "2018-03"), series=10, step=1800)
    site.sql(f"""ALTER TABLE history ADD price numeric(6, 2), ADD seen timestamptz, ADD id uuid;
        UPDATE history SET price = ns % 1000 / 8.0, seen = to_timestamp(clock), id = md5(itemid::text)::uuid;
        INSERT INTO history VALUES (1, {JANUARY}, 'NaN', 0, NULL, 'infinity'), (1, {JANUARY}, 1, 0, NULL, NULL)""")
    site.init()
    site.run("move", "2018-01", "--layout", "columnar")
    site.run("cluster", "2018-02")
    place = site.folder / "lake"
    assert (
        "would export public.history 2018-03"
        in site.run("export", "2018", "--to", str(place), "--dry-run").out
    )
    assert not place.exists()
    assert site.run("export", "2018", "--to", str(place)).out.count("proven identical") == 3

    for query in (
        "SELECT itemid, count(*), min(value), sum(ns), sum(price), max(id::text) FROM {} GROUP BY 1 ORDER BY 1",
        "SELECT count(*) FROM {} WHERE value > 1e300",
        "SELECT count(*) FROM {} WHERE seen = 'infinity'",
        "SELECT count(*) FROM {} WHERE seen < '2018-02-10 00:00:00+00'",
    ):
        assert exports.duck(place, query) == site.sql(query.format("history"))
    assert math.isnan(exports.duck(place, "SELECT max(value) FROM {}")[0][0])
    assert isinstance(exports.duck(place, "SELECT max(price) FROM {}")[0][0], Decimal)

    listed = exports.manifest(place)
    assert (listed["lower"], listed["upper"]) == (str(JANUARY), str(FEBRUARY))
    assert len(listed["files"]) > 1
    assert listed["rows"] == site.value(f"SELECT count(*) FROM history WHERE {IN_JANUARY}")
    parts = [exports.folder(place) / file["name"] for file in listed["files"]]
    read = [
        row
        for part in parts
        for row in pyarrow.parquet.read_table(
            part, columns=["itemid", "clock"], partitioning=None
        ).to_pylist()
    ]
    assert read == sorted(read, key=lambda row: (row["itemid"], row["clock"]))
    clock = pyarrow.parquet.read_metadata(parts[0]).row_group(0).column(1)
    assert (clock.compression, clock.statistics.min) == ("ZSTD", JANUARY)
    assert (place / "public.history").stat().st_mode & 0o007 == 0

    written = exports.files(place)
    site.run("restore", "2018-01")
    assert site.run("export", "2018", "--to", str(place)).out.count("unchanged") == 3
    assert exports.files(place) == written
    site.sql(f"DELETE FROM history WHERE {IN_JANUARY} AND itemid > 10000")
    assert site.run("export", "2018", "--to", str(place)).out.count("unchanged") == 2
    assert exports.count(place) == site.value("SELECT count(*) FROM history")

    # With the other months unreadable, an answer shows that they were never opened.
    for part in exports.folder(place, "2018-03").glob("*.parquet"):
        part.write_bytes(b"")
    assert exports.count(place, "period = '2018-02'") == site.value(
        "SELECT count(*) FROM history_y2018m02"
    )
