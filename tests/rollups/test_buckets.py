from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from archiver.buckets import Width
from archiver.config import TableConfig
from archiver.periods import Span

YEAR = Span(datetime(2018, 1, 1, tzinfo=UTC), datetime(2019, 1, 1, tzinfo=UTC))


def test_widths_are_named_and_sorted():
    widths = ["1 month", "24 hours", "1 DAY", "60 min", "90 minutes", "7 days", "6h"]
    suffixes = [width.suffix for width in TableConfig(rollups=widths).rollups]
    assert suffixes == ["_1h", "_90min", "_6h", "_1d", "_1w", "_1mo"]


@pytest.mark.parametrize(
    "bad",
    ["1 hour", [1], ["0 h"], ["7 hours"], ["2 days"], ["31 days"], ["30 s"], ["1 year"], ["soon"]],
)
def test_other_widths_are_refused(bad):
    with pytest.raises(ValidationError, match="such as"):
        TableConfig(rollups=bad)


@pytest.mark.parametrize("zone", ["Europe/Helsinki", "Asia/Kathmandu", "America/Sao_Paulo"])
def test_buckets_start_where_date_trunc_says(servers, zone):
    query = """SELECT DISTINCT date_trunc(%s, at, %s)
               FROM generate_series(%s::timestamptz, %s, '15 min') AS at ORDER BY 1"""
    last = YEAR.end - timedelta(seconds=1)
    with servers.primary.connect() as connection:
        for unit in ("hour", "day", "week", "month"):
            theirs = [at for (at,) in connection.execute(query, (unit, zone, YEAR.start, last))]
            ours = list(Width.parse(f"1 {unit}").buckets(YEAR, ZoneInfo(zone)))
            assert [bucket.start for bucket in ours] == [at.astimezone(UTC) for at in theirs]


@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "America/Havana", "Pacific/Apia"])
@pytest.mark.parametrize("width", ["45 minutes", "1 hour", "2 hours", "1 day"])
def test_buckets_leave_no_gap_however_the_clocks_change(zone, width):
    year = Span(datetime(2011, 3, 1, tzinfo=UTC), datetime(2012, 1, 5, tzinfo=UTC))
    width, zone = Width.parse(width), ZoneInfo(zone)
    buckets = list(width.buckets(year, zone))
    assert all(a.start < a.end == b.start for a, b in pairwise(buckets))
    odd = [b for b in buckets if b.end - b.start != timedelta(minutes=width.minutes)]
    assert all(width.bucket_at(bucket.start, zone) == bucket for bucket in (buckets[0], *odd))
