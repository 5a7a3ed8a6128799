"""keep_indexes, remote_estimates and statistics: what the archive is read through."""

import re
from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.support.site import IN_JANUARY, JANUARY, day, eventually
from tests.support.twin import Twins

TONIGHT = day("2018-02-10")
INDEXES = """
    CREATE INDEX by_time ON history (clock DESC);
    CREATE INDEX by_note ON history (lower(note), (value::float4)) WHERE ns > 3;
    CREATE FUNCTION half(int) RETURNS int IMMUTABLE RETURN $1 / 2;
    CREATE INDEX by_half ON history (half(ns));
    CREATE INDEX own ON history_y2018m01 (price)"""


def indexes(site):
    """Those of January on the archive, in short."""
    found = site.on_archive(
        "SELECT pg_get_indexdef(indexrelid), indisvalid FROM pg_index"
        f" WHERE indrelid = '{site.stored()}'::regclass"
    )
    short = (re.sub(r".* USING |archiver_\d+_| WITH .*", "", text) for text, _ in found)
    return sorted(
        text if valid else "invalid" for text, (_, valid) in zip(short, found, strict=True)
    )


def options(site):
    return site.value(
        "SELECT ftoptions[3:] FROM pg_foreign_table WHERE ftrelid = 'history_y2018m01'::regclass"
    )


BRIN = "brin (itemid, clock int4_minmax_multi_ops (values_per_range='8'))"
BY_NOTE = "btree (lower((note)::text), ((value)::real)) WHERE (ns > 3)"


def test_both_keys_take_effect_at_the_next_run_and_follow_migrations(site):
    twins, stored = Twins(site, "rows", INDEXES), site.stored()
    assert (indexes(site), options(site)) == ([BRIN], ["fetch_size=10000"])

    site.configure(keep_indexes=True, remote_estimates=True)
    dry = site.run("run", "--dry-run")
    assert "would index public.history 2018-01: 5 to build, 1 to drop" in dry.out
    assert "by_half is not kept on the archive" in dry.err
    assert indexes(site) == [BRIN]
    site.night(TONIGHT)
    kept = [
        "brin (itemid)",
        "btree (clock DESC)",
        "btree (itemid, clock)",
        BY_NOTE,
        "btree (price)",
    ]
    assert indexes(site) == kept
    assert options(site) == ["fetch_size=500", "use_remote_estimate=true"]

    for migration in (
        "RENAME note TO remark",
        "ALTER remark TYPE varchar(20)",
        "RENAME clock TO time",
    ):
        assert not isinstance(twins.both(f"ALTER TABLE history {migration}"), psycopg.Error)
    assert "nothing to do" in site.night(TONIGHT)
    twins.both(
        "ALTER TABLE history DROP price, ADD more int DEFAULT 1; CREATE INDEX ON history (more)"
    )
    twins.both(f"INSERT INTO history (itemid, time, value, ns) VALUES (1, {JANUARY}, 1, 9)")
    assert "1 built, 1 dropped" in site.night(TONIGHT)
    assert indexes(site) == [*kept[:-1], "btree (more)"]
    twins.agree()

    site.configure(keep_indexes=["by_time"])
    site.night(TONIGHT)
    assert (indexes(site), site.stored()) == ([BRIN, "btree (clock DESC)"], stored)
    site.run("compact", "2018-01")  # a new copy has it all from the start
    assert indexes(site) == [BRIN.replace("clock", "time"), "btree (time DESC)"]
    assert "nothing to do" in site.night(TONIGHT)

    # With remote estimates even planning needs the archive, so they go off without it.
    site.configure(keep_indexes=False, remote_estimates=False)
    cold = site.settings["archives"]["cold"]
    dsn, cold["dsn"] = cold["dsn"], site.archive.dsn("no_such_database", "tool")
    assert "tuned public.history 2018-01" in site.run("run", code=1).out
    [fetch_size] = options(site)
    assert int(fetch_size.removeprefix("fetch_size=")) > 500
    cold["dsn"] = dsn
    site.night(TONIGHT)
    assert len(indexes(site)) == 1
    site.run("verify")
    twins.agree()


def test_an_index_build_holds_nobody_up_and_is_finished_later(site):
    site.archived(key=True)
    table = site.stored()
    # As format 1 made it.
    [(brin,)] = site.on_archive(
        f"SELECT indexrelid::regclass::text FROM pg_index, pg_class WHERE oid = indexrelid AND relname ~ '_brin' AND indrelid = '{table}'::regclass"
    )
    site.on_archive(f"ALTER INDEX {brin} RENAME TO {table.split('.')[1]}_brin")
    site.configure(keep_indexes=["history_pkey"], premake=0)
    site.impatient()
    late = f"INSERT INTO history (itemid, clock, value, ns) VALUES (1, {JANUARY}, 0, {{}})"
    writer = site.connect()
    with ThreadPoolExecutor(1) as pool:
        site.admin("ALTER FOREIGN TABLE history_y2018m01 OPTIONS (SET fetch_size '500')")
        with writer.transaction():
            writer.execute(late.format(1))
            night = pool.submit(site.night, TONIGHT)
            eventually(lambda: "invalid" in indexes(site) or night.done())
            site.sql("SET statement_timeout = '3s';" + late.format(2))
            # The build waits for this transaction, which now needs the build's lock.
            writer.execute("SET LOCAL statement_timeout = '3s'; ALTER TABLE history ADD note text")
        night.result()
    site.night(TONIGHT)
    light = "btree (itemid, clock, ns) WHERE archiver_late"
    assert indexes(site) == [BRIN, "btree (itemid, clock, ns)", light]
    assert site.on_archive(f"SELECT to_regclass('{table}_brin')") == [(None,)]
    assert site.value("SELECT count(*) FROM history WHERE itemid = 1") == 2


def test_a_columnar_move_leaves_statistics_and_a_join_reaches_the_archive(site):
    site.history(series=50, step=1200)
    site.sql("""ALTER TABLE history ADD a int DEFAULT 1, ADD b date, ADD c point DEFAULT '(1,2)';
                UPDATE history SET a = NULL, b = '2018-01-01' WHERE itemid = 10001 AND ns % 500 = 0;
                CREATE TABLE items AS SELECT 10000 + n AS id, 'item' || n AS name FROM generate_series(0, 49) n;
                ANALYZE items, history_y2018m01, history_y2018m02""")
    site.configure(layout="columnar", keep_indexes=True, remote_estimates=True, premake=0)
    site.init()
    join = f"SELECT h::text FROM history h JOIN items ON id = itemid WHERE name = 'item1' AND {IN_JANUARY}"
    before = sorted(site.sql(join))
    refusal = "the columnar layout cannot keep the index history_itemid_clock_idx"
    assert refusal in site.run("move", "2018-01", "--dry-run").out
    assert refusal in site.run("move", "2018-01").out
    distinct = "SELECT tablename, n_distinct FROM pg_stats WHERE attname = 'itemid' ORDER BY 1"
    assert site.sql(distinct) == [(f"history{end}", 50) for end in ("", "_y2018m01", "_y2018m02")]
    assert "= $1::" in str(site.sql(f"EXPLAIN VERBOSE {join}"))
    assert sorted(site.sql(join)) == before

    # When the table has doubled, its columnar partition is not fetched again.
    analyzed = "SELECT xmin::text FROM pg_statistic WHERE starelid = 'history_y2018m01'::regclass"
    was = site.admin(analyzed)
    site.admin("UPDATE pg_class SET reltuples = 10 WHERE oid = 'history'::regclass")
    assert "analyzed public.history\n" in site.night(TONIGHT)
    assert site.admin(analyzed) == was
    assert "nothing to do" in site.night(TONIGHT)
    assert refusal in site.run("run", "--dry-run").err


def test_the_newest_row_is_found_without_fetching_from_the_archive(site):
    site.configure(remote_estimates=True, premake=0)
    site.archived(series=20)
    site.sql("CREATE INDEX ON history (clock)")
    [(server,)] = site.admin("SELECT srvname FROM pg_foreign_server")
    site.admin(f"ALTER SERVER {server} OPTIONS (DROP fdw_tuple_cost)")  # as in format 1
    site.night(TONIGHT)
    for query in ("max(clock) FROM history", "* FROM history ORDER BY clock DESC LIMIT 50"):
        plan = [line for (line,) in site.sql(f"EXPLAIN ANALYZE SELECT {query}")]
        assert ["never executed" in line for line in plan if "Foreign Scan" in line] == [True]
