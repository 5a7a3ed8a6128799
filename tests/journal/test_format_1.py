"""The present code takes over an installation that the release of format 1 has built.

Every later format has to keep this passing through its migrations. So it looks only at what the
commands say and at what the application sees through the parents, never at how we store things.
"""

from datetime import UTC, datetime, timedelta
from itertools import product

import pytest
from psycopg.errors import CheckViolation, UndefinedColumn, UniqueViolation

from tests.support import format_1
from tests.support.format_1 import (
    FIRST,
    FIRST_START,
    MONTHS,
    OUTAGE_SERIES,
    SECOND,
    SECOND_START,
    TABLES,
    THIRD_START,
    write_late,
)

# Which of a shadow's rows its parent shows while a month is in the trash, or offline.
VISIBLE_AT_FIRST = {
    "expired": f"clock >= {SECOND_START}",
    "outage": f"clock >= {THIRD_START} OR itemid = {OUTAGE_SERIES}",
}


@pytest.fixture(scope="module")
def release_folder(tmp_path_factory):
    return format_1.extract(tmp_path_factory.mktemp("release"))


def assert_like_shadows(site, visible=None):
    for table in TABLES:
        condition = (visible or {}).get(table, "true")
        assert site.rows(table) == site.rows(f"(SELECT * FROM shadow.{table} WHERE {condition})")


def assert_constraints_hold(site, table):
    for start in (FIRST_START, SECOND_START):
        for series in (10000, 1):  # a row that was moved, and one that came late
            with pytest.raises(UniqueViolation):
                site.sql(f"""INSERT INTO {table} SELECT itemid, clock, -7, ns FROM shadow.{table}
                             WHERE itemid = {series} AND clock >= {start} ORDER BY clock LIMIT 1""")
        with pytest.raises(CheckViolation):
            site.sql(f"INSERT INTO {table} VALUES (9, {start}, 0, -1)")


def old_months(site):
    """For each table, its two old months: the layout of an archived one, else the tier."""
    return {
        table["name"].removeprefix("public."): [
            p["layout"] if p["tier"] == "archived" else p["tier"]
            for p in table["partitions"]
            if p["period"] in (FIRST, SECOND)
        ]
        for table in site.status()["tables"]
    }


def keys_and_indexes(site):
    return set(
        site.sql("""SELECT tablename::text, indexdef FROM pg_indexes WHERE schemaname = 'public'
                    UNION SELECT conrelid::regclass::text, conname || ' ' || pg_get_constraintdef(oid)
                    FROM pg_constraint WHERE connamespace = 'public'::regnamespace""")
    )


# The exit code of each command that only reads, and what it says before the first `run`.
FIRST_ANSWERS = {
    "status": (0, "MISSING"),
    "check": (2, "MISSING"),
    "verify": (1, f"verified public.swapped {FIRST}"),
}


def test_the_present_code_takes_over(site, network, release_folder):
    format_1.create_tables(site)
    original = keys_and_indexes(site)
    format_1.install(format_1.Release(release_folder, site, network))
    assert_like_shadows(site, VISIBLE_AT_FIRST)

    # From here on there is only the configured login, as on a cron line.
    for command, (code, saying) in FIRST_ANSWERS.items():
        assert saying in site.run(command, code=code).out
        assert_like_shadows(site, VISIBLE_AT_FIRST)
    assert old_months(site) == {
        "history": ["rows", "columnar"],
        "expired": ["trash", "rows"],
        "kept": ["rows", "columnar"],
        "outage": ["offline", "offline"],
        "unswapped": ["hot", "hot"],
        "swapped": ["rows", "hot"],
    }
    for table in ("history", "kept", "unswapped", "swapped"):
        write_late(site, table, series=4)
        assert_constraints_hold(site, table)
    assert f"public.unswapped {FIRST}" in site.run("run").out
    assert site.value("SELECT count(*) FROM pg_foreign_server") == 1
    verified = site.run("verify", code=1)
    assert verified.out.count("rows intact") == 6
    assert verified.err.count("error:") == 1
    assert f"public.outage {FIRST} is offline" in verified.err
    assert_like_shadows(site, VISIBLE_AT_FIRST)

    site.configure("expired", drop_after="never")
    site.run("undrop", FIRST, "--table", "expired")
    site.run("online")
    site.run("move", FIRST, "--table", "unswapped")
    assert_like_shadows(site)
    for table in ("expired", "outage", "unswapped"):
        write_late(site, table, series=5)
        assert_constraints_hold(site, table)
    assert site.run("verify").out.count("rows intact") == 10
    assert_like_shadows(site)

    # Only the kept sources are left, and they stay for as long as the release promised.
    site.configure("kept", keep_source="0 s")
    kept = sorted(site.leftovers())
    assert kept != []
    site.night(datetime.now(UTC) + timedelta(days=6))
    assert sorted(site.leftovers()) == kept
    site.night(datetime.now(UTC) + timedelta(days=8))
    assert site.leftovers() == []

    site.run("restore", f"{FIRST}..{SECOND}")
    site.run("init", "--restore-keys")
    assert old_months(site) == {table: ["hot", "hot"] for table in TABLES}
    assert_like_shadows(site)
    assert keys_and_indexes(site) >= original
    for table in TABLES:
        assert_constraints_hold(site, table)
    assert site.leftovers() == []

    admins = ["--primary-admin", site.primary.dsn(), "--archive-admin", site.archive.dsn()]
    site.run("uninstall", *admins)
    assert_like_shadows(site)
    assert "archiver" not in "".join(site.dump())


def test_an_upgrade_forgets_values_and_keeps_up_with_migrations(site, network, release_folder):
    """With no admin, and so with no event trigger, and after migrations that no `sync` has seen."""
    release = format_1.Release(release_folder, site, network)
    site.history(MONTHS[:3], step=60, series=1, key=True)
    site.sql("CREATE SCHEMA shadow; CREATE TABLE shadow.history AS TABLE history")
    site.configure(premake=0)
    admins = "--primary-admin", site.primary.dsn(), "--archive-admin", site.archive.dsn()
    release.run("init", "--move-keys", *admins)
    release.run("move", FIRST)
    release.run("move", SECOND, "--layout", "columnar")
    for start in (FIRST_START, SECOND_START):
        format_1.write(site, "history", f"INSERT INTO {{}} VALUES (1, {start}, 123456.5, 0)")
    format_1.write(site, "history", "DELETE FROM {} WHERE itemid = 1")

    def migrate(*changes):
        for change, table in product(changes, ("history", "shadow.history")):
            site.sql(f"ALTER TABLE {table} {change}")

    migrate("RENAME value TO old", "ADD note text", "ADD n int DEFAULT 3", "ADD CHECK (ns >= 0)")
    site.run("run")  # the cron line is the first to meet it
    server, database = site.archives["cold"]
    assert "123456.5" not in server.run("pg_dump", server.dsn(database))
    site.run("sync")
    late = f"UPDATE {{}} SET n = 4 WHERE clock IN ({FIRST_START + 600}, {THIRD_START - 600})"
    format_1.write(site, "history", late)
    migrate("DROP old", "ADD value float8")
    with pytest.raises(UndefinedColumn):
        site.sql("SELECT value FROM history")
    site.run("sync")
    summary = "SELECT count(*), sum(hashtext(h::text)) FROM {} AS h"
    assert site.sql(summary.format("history")) == site.sql(summary.format("shadow.history"))
    site.run("verify")
