"""New partitions continue the names that a table has, unless others are to make them."""

from datetime import UTC, datetime

import pytest

from archiver.db.sql import Name
from archiver.periods import Calendar, Key
from archiver.schema import naming
from tests.support.refusals import assert_refused
from tests.support.site import day

CHILDREN = "SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = 'history'::regclass ORDER BY 1"


@pytest.mark.parametrize(
    ("interval", "name", "following"),
    [
        ("month", "t_y2018m12", "t_y2019m01"),
        ("month", "t_p20181201", "t_p20190101"),
        ("month", "t2018_p2018_12_100%", "t2018_p2019_01_100%"),
        ("month", "t_p201812010000", "t_p201901010000"),
        ("month", "t_12_2018", "t_01_2019"),
        ("month", "t_dec2018", "t_jan2019"),
        ("month", "t_1543622400", "t_1546300800"),
        ("week", "t_y2018w52", "t_y2019w01"),
        ("week", "t_20181224", "t_20181231"),
        ("day", "t_18-12-30", "t_18-12-31"),
        ("day", "t_y2018m12", None),
        ("month", "t_y2018m121", None),
        ("month", "t_17", None),
    ],
)
def test_patterns(interval, name, following):
    calendar = Calendar(Key("at", "timestamptz"), interval=interval)
    at = datetime(2018, 12, 30, tzinfo=UTC)
    pattern = naming.read_pattern(Name("s", name), calendar, calendar.period_at(at))
    next_period = calendar.period_at(at, 1)
    assert (pattern and pattern.stem.name + pattern.suffix(calendar, next_period)) == following


def test_partitions_are_left_to_others_or_named_like_theirs(site):
    site.sql("""CREATE SCHEMA parts; CREATE TABLE history (at timestamptz NOT NULL, n int) PARTITION BY RANGE (at);
        CREATE TABLE parts.h_20180101 PARTITION OF history FOR VALUES FROM ('2018-01-01Z') TO ('2018-01-02Z');
        CREATE TABLE rest PARTITION OF history DEFAULT;
        INSERT INTO history VALUES ('2018-01-01 12:00Z', 1), ('2017-12-24 12:00Z', 2)""")
    site.configure(create_partitions=False, archive_after="1 day", premake=1)
    site.init()
    assert "moved public.history 2018-01-01" in site.night(day("2018-01-03"))
    assert site.sql(CHILDREN) == [("parts.h_20180101",), ("rest",)]
    findings = site.run("check", code=1).out
    assert "see to what makes its partitions" in findings
    assert "--replace-default" not in findings
    assert_refused(site, "partition", "history", "--replace-default", saying="would overlap")

    site.configure(create_partitions=True, archive_after="never")
    site.night(day("2018-01-03"))
    days = ("20171224", "20180101", "20180102", "20180103", "20180104")
    assert site.sql(CHILDREN) == [*((f"parts.h_{d}",) for d in days), ("rest",)]
    assert site.value("SELECT n FROM parts.h_20171224") == 2
