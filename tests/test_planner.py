"""Properties of the period arithmetic and the planner, which are pure."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from archiver.actions.planner import plan
from archiver.archive.overview import TableState
from archiver.config import Config
from archiver.db.sql import Name, derived
from archiver.errors import ConfigError
from archiver.periods import END, Calendar, Key, Period, Span
from archiver.tables.model import Bounds, ConfiguredTable, Partition, Table

KEYS = [Key("t", kind) for kind in ("int4", "timestamp", "timestamptz", "date")]
KEYS += [Key("t", "int8", epoch) for epoch in ("s", "ms", "us", "ns")]
# Daylight saving at midnight, by half an hour, and odd offsets.
ZONES = [
    "UTC",
    "Europe/Helsinki",
    "America/Sao_Paulo",
    "America/Havana",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
]

calendars = st.builds(
    Calendar,
    st.sampled_from(KEYS),
    st.sampled_from(ZONES).map(ZoneInfo),
    st.sampled_from(["month", "week", "day"]),
)
instants = st.datetimes(datetime(2000, 1, 1), datetime(2037, 1, 1), timezones=st.just(UTC))
HELSINKI = Calendar(KEYS[0], ZoneInfo("Europe/Helsinki"))


def table_of(calendar, **settings):
    config = Config.model_validate(
        {"primary": {"dsn": ""}, "archives": {"cold": {"dsn": ""}}, "tables": {"t": settings}}
    )
    found = ConfiguredTable(config.tables["t"], Name("public", "t"), 1, "p", 1, "UTC")
    return config, Table(found, None, calendar, ())


def with_created(table, actions):
    """The table after the plan's creations, with bounds that have been through the key's type."""
    for action in actions:
        if action.verb in ("create", "rehome"):
            bound = table.bounds_for(action.span).clause()
            new = Partition(table.name, bound, Bounds.parse(bound).span(table.key))
            table = replace(
                table, partitions=tuple(sorted([*table.partitions, new], key=lambda p: p.span))
            )
    return table


@pytest.mark.parametrize(
    ("text", "first", "after"),
    [
        ("2018", date(2018, 1, 1), date(2019, 1, 1)),
        ("2020-02", date(2020, 2, 1), date(2020, 3, 1)),
        ("2020-02-29", date(2020, 2, 29), date(2020, 3, 1)),
        ("2018-01..2018-06", date(2018, 1, 1), date(2018, 7, 1)),
        ("..2018-06", None, date(2018, 7, 1)),
        ("2018-06..", date(2018, 6, 1), None),
        ("..", None, None),
    ],
)
def test_periods(text, first, after):
    assert Period.parse(text) == Period(text, first, after)


@pytest.mark.parametrize(
    "text", ["", "18-01", "2019-02-29", "2018...", "2019..2018", "2018..2019..2020"]
)
def test_not_periods(text):
    with pytest.raises(ConfigError):
        Period.parse(text)


@given(calendars, instants)
def test_a_period_holds_its_instant_and_its_label_selects_it(calendar, instant):
    span = calendar.period_at(instant)
    assert span.start <= instant < span.end == calendar.period_at(instant, 1).start
    assert calendar.span(Period.parse(calendar.label(span))) == span
    assert calendar.key.instant(calendar.key.value(span.start)) == span.start


@given(calendars, instants, st.lists(st.integers(0, 40), max_size=6))
@example(HELSINKI, datetime(2018, 1, 1, tzinfo=UTC), [30] * 24)
def test_nights_leave_no_gap_and_no_overlap(calendar, now, pauses):
    config, table = table_of(calendar)
    for days in [0, *pauses]:
        now += timedelta(days=days)
        table = with_created(table, plan(config, [TableState(table)], now))
        spans = [partition.span for partition in table.partitions]
        assert all(one.end == other.start for one, other in pairwise(spans))
        assert all(span == calendar.period_at(span.start) for span in spans)
        assert spans[-1] == calendar.period_at(calendar.now(now), 3)
        assert not [a for a in plan(config, [TableState(table)], now) if a.verb == "create"]


@given(calendars, instants)
def test_the_calendar_is_read_from_the_bounds(calendar, instant):
    spans = [calendar.period_at(instant, n) for n in range(13)]
    inferred = Calendar.infer(calendar.key, spans, None, None, "UTC")
    assert [inferred.period_at(span.start) for span in spans] == spans


@given(calendars, instants, st.integers(1, 900))
def test_only_what_is_wholly_past_drop_after_goes(calendar, now, days):
    config, table = table_of(calendar, drop_after="100 days", archive_after="40 days", premake=20)
    table = with_created(table, plan(config, [TableState(table)], now))
    later = min(now + timedelta(days=days), datetime(2037, 6, 1, tzinfo=UTC))
    for action in plan(config, [TableState(table)], later):
        age = calendar.now(later) - action.span.end
        if abs(age - timedelta(days=100)) > timedelta(hours=1):  # days are local ones
            assert (action.verb == "drop") == (age > timedelta(days=100))
        if action.verb == "move":
            assert age >= timedelta(days=40, hours=-1)


def test_the_end_of_32_bit_epochs():
    config, table = table_of(Calendar(KEYS[0]))
    table = with_created(
        table, plan(config, [TableState(table)], datetime(2037, 12, 5, tzinfo=UTC))
    )
    assert table.partitions[-1].bound == "FOR VALUES FROM ('2145916800') TO (MAXVALUE)"
    assert table.partitions[-1].span.end == END
    assert "create" not in [
        a.verb for a in plan(config, [TableState(table)], datetime(2038, 3, 1, tzinfo=UTC))
    ]


def test_a_change_of_zone_leaves_no_sliver():
    utc = Calendar(KEYS[0])
    january = utc.period_at(datetime(2018, 1, 5, tzinfo=UTC))
    west = replace(utc, zone=ZoneInfo("America/New_York"))
    [february] = west.uncovered(Span(january.end, january.end + timedelta(days=9)), [january])
    assert february == Span(january.end, datetime(2018, 3, 1, 5, tzinfo=UTC))


def test_the_most_urgent_comes_first():
    now = datetime(2020, 6, 15, tzinfo=UTC)
    config, table = table_of(
        HELSINKI,
        cluster_after="1 month",
        archive_after="2 months",
        drop_after="4 months",
        premake=1,
    )
    ages = {-6: 1, -4: 5, -2: 9}
    old = [
        Partition(table.name, "", HELSINKI.period_at(now, n), xid_age=age)
        for n, age in ages.items()
    ]
    actions = plan(config, [TableState(replace(table, partitions=tuple(old)))], now)
    assert [(a.verb, HELSINKI.label(a.span)) for a in actions] == [
        ("create", "2020-06"),
        ("create", "2020-07"),
        ("create", "2020-05"),
        ("freeze", "2020-04"),
        ("freeze", "2020-02"),
        ("freeze", "2020-05"),
        ("cluster", "2020-04"),
        ("move", "2020-02"),
        ("drop", "2019-12"),
    ]


@given(st.text("aé漢", min_size=15, max_size=40))
def test_derived_names_fit_and_stay_distinct(base):
    one, other = derived(base + "1", "_y2018m01"), derived(base + "2", "_y2018m01")
    assert one != other
    assert len(one.encode()) <= 63
