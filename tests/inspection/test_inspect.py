"""`inspect`: the routes that it gives, and that its steps lead along them."""

import shlex

from archiver import config_file
from tests.support.inspection import archive_option, follow, inspect
from tests.support.site import open_site
from tests.support.tablespaces import add_tablespace

# Half of the rows are five months old, and the rest are from today.
TIMES = """(SELECT n, now() - CASE WHEN n <= 1000 THEN interval '150 days' ELSE '0' END
                    - (2000 - n) * interval '1 ms' AS t FROM generate_series(1, 2000) n) AS s"""
ODD = "\"Odd $(x) 'name'\""
TABLES = f"""
CREATE TABLE devices (id int PRIMARY KEY, label text);
INSERT INTO devices SELECT n, md5(n::text) FROM generate_series(0, 1999) n;

CREATE TABLE {ODD} (id bigserial PRIMARY KEY, device_id int REFERENCES devices,
                    updated_at timestamptz, "Taken at" timestamptz);
INSERT INTO {ODD} (device_id, updated_at, "Taken at") SELECT n % 10, t, t FROM {TIMES};
CREATE SCHEMA reports;
CREATE VIEW reports.latest AS SELECT max("Taken at") FROM {ODD};

CREATE TABLE counters (name text, at_ms bigint, n int, PRIMARY KEY (name, at_ms));
INSERT INTO counters SELECT 'c' || n % 10, extract(epoch FROM t) * 1000, n FROM {TIMES};
CREATE PROCEDURE bump() LANGUAGE sql AS
    'INSERT INTO counters VALUES (1, 1, 1) ON CONFLICT (name, at_ms) DO UPDATE SET n = 1';

CREATE TABLE visits (token text UNIQUE, started timestamp);
INSERT INTO visits SELECT md5(n::text), t FROM {TIMES};

CREATE TABLE hashed (id int, at timestamptz) PARTITION BY HASH (id);
CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO hashed SELECT n, t FROM {TIMES}"""


def said(table):
    return " ".join([*table["changes"], *(each["message"] for each in table["obstacles"])])


def test_each_table_takes_its_route_by_the_printed_steps(site, monkeypatch):
    site.sql(TABLES)
    site.sql("GRANT SELECT ON ALL TABLES IN SCHEMA public TO visitor")
    options = [*archive_option(site), "--tablespace", add_tablespace(site, site.folder)]
    before = site.dump()
    found = inspect(site, *options)
    dsn = site.primary.dsn(site.database, "visitor")
    text = site.run("inspect", dsn, *options).out
    assert site.dump() == before
    assert site.primary.password not in text + str(found)
    assert site.archive.password not in text + str(found)
    assert all(command in text for command in found["commands"])

    tables = found["tables"]
    assert {name: (t["route"], t["time_column"]) for name, t in tables.items()} == {
        ODD: ("archive", "Taken at"),
        "counters": ("tablespace", "at_ms"),
        "visits": ("none", "started"),
        "hashed": ("none", "at"),
    }
    assert list(found["passed_over"]) == ["public.devices"]
    for words in ("self.primary_key", "reports.latest", "is NULL", "deleting from public.devices"):
        assert words in said(tables[ODD])
    assert "bump() names a key in ON CONFLICT" in said(tables["counters"])
    assert "visits_token_key cannot be enforced" in said(tables["visits"])

    follow(site, found, monkeypatch)
    tiers = {t["name"]: {p["tier"] for p in t["partitions"]} for t in site.status()["tables"]}
    assert sorted(map(sorted, tiers.values())) == [["archived", "hot"], ["clustered", "hot"]]
    assert site.value(f"SELECT count(*) FROM {ODD}") == 2000
    site.sql("CALL bump()")
    again = inspect(site, *options, user="app")
    assert {name: table["route"] for name, table in again["tables"].items()} == {
        name: table["route"] for name, table in tables.items()
    }


def test_recorded_statements_decide_the_route_and_the_settings(clusters, servers):
    primary = clusters.new("primary", shared_preload_libraries="pg_stat_statements")
    site = clusters.stack.enter_context(open_site(primary, servers.archive))
    site.sql("CREATE TABLE hosts (id int, name text)")
    for name in ("upserted", "pruned", "joined", "updated"):
        site.sql(f"""CREATE TABLE {name} (host int, at timestamptz, kind text, size int, PRIMARY KEY (host, at));
                     CREATE INDEX {name}_kind ON {name} (kind); CREATE INDEX {name}_size ON {name} (size);
                     INSERT INTO {name} SELECT n % 10, t, 'k', n FROM {TIMES}""")
    site.sql("UPDATE updated SET size = 0 WHERE host = 1; SELECT pg_stat_force_next_flush()")
    blind = inspect(site, user="app")
    assert "pg_stat_statements is not installed" in blind["notes"][0]
    assert blind["tables"]["updated"]["route"] == "tablespace"  # it may have been an upsert
    assert blind["tables"]["upserted"]["route"] == "archive"

    site.admin("CREATE EXTENSION pg_stat_statements; GRANT pg_read_all_stats TO app")
    site.sql("INSERT INTO upserted VALUES (1, now()) ON CONFLICT (host, at) DO UPDATE SET size = 1")
    site.sql("DELETE FROM pruned WHERE ctid IN (SELECT ctid FROM pruned LIMIT 1)")
    site.sql("SELECT name FROM joined JOIN hosts ON id = host WHERE kind = 'x'")
    found = inspect(site, user="app")
    assert "pg_stat_statements" not in " ".join(found["notes"])
    assert {name: table["route"] for name, table in found["tables"].items()} == {
        "upserted": "tablespace",
        "pruned": "none",
        "joined": "archive",
        "updated": "archive",
    }
    settings = found["tables"]["joined"]["settings"]
    assert (settings["keep_indexes"], settings["remote_estimates"]) == (["joined_kind"], True)
    assert "joined_size" in said(found["tables"]["joined"])
    assert "remote_estimates" not in found["tables"]["updated"]["settings"]


def test_partitions_that_the_application_makes_are_left_to_it(site):
    for name, key in (("plain", False), ("keyed", True)):
        site.history(table=name, key=key)
    site.history(table="ours")
    site.sql("""CREATE PROCEDURE add_month(a int, b int) LANGUAGE plpgsql AS $$ BEGIN
        EXECUTE format('CREATE TABLE p%s PARTITION OF plain FOR VALUES FROM (%1$s) TO (%s)', a, b);
        EXECUTE format('CREATE TABLE k%s PARTITION OF keyed FOR VALUES FROM (%1$s) TO (%s)', a, b); END $$""")
    dsn = site.primary.dsn(site.database, "app")
    site.path.write_text(site.run("inspect", dsn, "--format", "toml").out)
    tables = config_file.load(site.path).tables
    assert {name: (t.create_partitions, t.tablespace) for name, t in tables.items()} == {
        "public.plain": (False, None),
        "public.keyed": (False, "compressed"),
        "public.ours": (True, None),
    }


def test_what_cannot_be_read_is_said_and_stops_nothing(site):
    site.history()
    site.history(table="locked")
    site.sql("CREATE TABLE unused (at date)")
    migration = site.connect()
    with migration.transaction():
        migration.execute("LOCK locked")
        found = inspect(site, "--table", "history", "--table", "locked", "--table", "unused")
    history = found["tables"]["history"]
    assert (history["route"], history["order_by"]) == ("archive", ["itemid", "clock"])
    assert (history["estimated_bytes"], "permission denied" in history["unestimated"]) == ({}, True)
    assert "empty" in found["passed_over"]["public.unused"]
    assert "public.locked" in found["passed_over"]
    assert shlex.split(found["commands"][0])[-1].startswith("host=ARCHIVE_HOST")
    dsn = site.primary.dsn(site.database, "app")
    assert "no table nothing" in site.run("inspect", dsn, "--table", "nothing", code=2).err


def test_estimates_are_within_a_third(site, on_btrfs):
    site.history(months=["2018-01"], series=50, step=900)
    site.init()
    estimates = inspect(site, user="app")["tables"]["history"]["estimated_bytes"]
    for command, layout in (("move", "rows"), ("compact", "columnar")):
        site.run(command, "2018-01", "--layout", layout)
        month = site.partitions()["2018-01"]
        assert month["bytes_source"] == "compsize"
        assert 2 / 3 < estimates[layout] / month["bytes"] < 4 / 3


def test_a_random_id_does_not_set_the_order(site):
    site.sql(f"""CREATE TABLE events (id text PRIMARY KEY, tenant_id int, at timestamptz);
                 CREATE INDEX ON events (tenant_id);
                 INSERT INTO events SELECT gen_random_uuid(), n % 10, t FROM {TIMES}""")
    events = inspect(site, user="app")["tables"]["events"]
    assert (events["route"], events["order_by"]) == ("archive", ["tenant_id", "at"])
    assert inspect(site)["tables"]["events"]["route"] == "none"  # it cannot see the ids


def test_the_archive_gets_the_extensions_and_no_index_that_it_could_not_use(site, monkeypatch):
    site.admin("CREATE SCHEMA addons; GRANT USAGE ON SCHEMA addons TO PUBLIC")
    site.sql("CREATE EXTENSION hstore; CREATE EXTENSION pg_trgm; CREATE DOMAIN tags AS hstore")
    site.admin("CREATE EXTENSION citext SCHEMA addons")
    site.sql(f"""CREATE TABLE mails (at timestamptz, sender addons.citext, tags tags[], body text);
        INSERT INTO mails SELECT t, 'Me', NULL, md5(n::text) FROM {TIMES};
        CREATE INDEX words ON mails USING gin (body gin_trgm_ops); SET enable_seqscan = off;
        SELECT FROM mails WHERE body LIKE '%abc%'; SELECT pg_stat_force_next_flush()""")
    found = inspect(site, *archive_option(site), user="app")
    assert "keep_indexes" not in found["configuration"]
    assert "queries that use words will fetch" in said(found["tables"]["mails"])
    assert "pg_trgm" not in str(found["archive_sql"])
    follow(site, found, monkeypatch)
    assert "archived" in site.tiers().values()
    assert site.value("SELECT count(*) FROM mails WHERE sender OPERATOR(addons.=) 'me'") == 2000
