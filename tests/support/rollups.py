"""Comparing rollups with a GROUP BY that PostgreSQL does itself."""

import math

UNITS = {"1h": "hour", "1d": "day", "1w": "week", "1mo": "month"}
AGGREGATES = ("min", "max", "avg", "count")


def grouped(site, suffix, *, source="history", zone="UTC", values=("value", "ns"), where="true"):
    bucket = (
        f"extract(epoch FROM date_trunc('{UNITS[suffix]}', to_timestamp(clock), '{zone}'))::int"
    )
    columns = ", ".join(f"{how}({value})" for value in values for how in AGGREGATES)
    return site.sql(
        f"SELECT itemid, {bucket}, {columns} FROM {source} WHERE {where} GROUP BY 1, 2 ORDER BY 2, 1"
    )


def rolled(site, suffix, *, values=("value", "ns")):
    columns = ", ".join(f"{value}_{how}" for value in values for how in AGGREGATES)
    return site.sql(f"SELECT itemid, clock, {columns} FROM history_{suffix} ORDER BY 2, 1")


def assert_same(ours, theirs):
    """Exactly, but for the last digits of floats, which depend on the order of a sum."""

    def same(a, b):
        if isinstance(a, float) and isinstance(b, float):
            return math.isclose(a, b, rel_tol=1e-11, abs_tol=1e-11) or str(a) == str(b)
        return str(a) == str(b)

    assert theirs, "there is nothing to compare"
    assert [(a, b) for a, b in zip(ours, theirs, strict=False) if not all(map(same, a, b))][
        :3
    ] == []
    assert len(ours) == len(theirs)


def agree(site, *suffixes, values=("value", "ns"), **options):
    for suffix in suffixes or ("1h", "1d"):
        theirs = grouped(site, suffix, values=values, **options)
        assert_same(rolled(site, suffix, values=values), theirs)
