from datetime import UTC, datetime

import pytest
from dateutil.relativedelta import relativedelta


def month(ahead):
    return f"{datetime.now(UTC) + relativedelta(months=ahead):%Y-%m}"


def partition(ahead):
    return "history_y" + month(ahead).replace("-", "m")


@pytest.fixture
def healthy(site):
    site.history(months=[month(n) for n in (-4, -3, -2, -1, 0)], series=1, key=True)
    site.configure(archive_after="3 months")
    site.init("--move-keys")
    site.run("run")
    assert site.run("check").out.startswith("ARCHIVER OK")
    return site


@pytest.mark.parametrize(
    ("change", "code", "saying"),
    [
        (f"DROP TABLE {partition(2)}, {partition(3)}", 1, "future partitions run out"),
        (f"DROP TABLE {partition(0)}", 2, "no partition for the present"),
        (f"DROP TABLE {partition(-2)}", 1, f"{month(-2)} is a hole"),
        (
            "CREATE TABLE d PARTITION OF history DEFAULT; ALTER TABLE d OWNER TO app; INSERT INTO d VALUES (1, 1, 1, 1)",
            1,
            "default partition holds 1 row",
        ),
        ("UPDATE archiver.runs SET finished_at = now() - interval '3 days'", 1, "3.0 days ago"),
        (f"DROP FOREIGN TABLE {partition(-4)}", 1, "orphan on archive cold"),
        ("ALTER TABLE history ALTER ns TYPE bigint", 2, "schema drift"),
        (
            f"ALTER TABLE {partition(1)} DROP CONSTRAINT {partition(1)}_pkey",
            1,
            "lacks the table's unique key",
        ),
        (
            """UPDATE archiver.runs SET finished_at = now() - interval '2 hours', next_xids = '{"": -1000000000}'""",
            2,
            "0 days left",
        ),
        (
            "CREATE TABLE config AS SELECT 1 AS hk_history_mode; GRANT SELECT ON config TO app",
            1,
            "housekeeper is on",
        ),
        (
            "CREATE TABLE config AS SELECT 1 AS hk_history_global, '90d' AS hk_history; GRANT SELECT ON config TO app",
            1,
            "override is 90d",
        ),
    ],
    ids=lambda value: str(value)[:12].split("_y")[0],
)
def test_findings_say_what_to_do(healthy, change, code, saying):
    healthy.admin(change)
    lines = healthy.run("check", code=code).out.splitlines()
    found = max(n for n, line in enumerate(lines) if saying in line)
    assert lines[found + 1].startswith("  hint: ")


def test_an_archive_that_compresses_is_healthy(on_btrfs, healthy):
    assert healthy.partitions()[month(-4)]["bytes_source"] == "compsize"


def test_overdue_work_and_wrong_calls(healthy):
    healthy.configure(archive_after="1 day")
    assert "overdue: move" in healthy.run("check", code=1).out
    healthy.run("check", "--nonsense", code=3)
    healthy.configure(nonsense=1)
    healthy.run("check", code=3)


def test_the_history_of_runs_is_bounded(healthy):
    healthy.admin("""INSERT INTO archiver.runs (started_at, actions, errors, next_xids)
                     SELECT now(), 0, '{}', '{}' FROM generate_series(1, 500)""")
    healthy.run("run")
    assert healthy.admin("SELECT count(*) FROM archiver.runs") == [(400,)]
