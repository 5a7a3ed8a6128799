"""Rollups: tables of minima, maxima, means and counts, which outlive the rows.

Each partition is rolled up by itself, on the server that has its rows (fill.py). Triggers note the
hours that are written to afterwards (watch.py). A partition that could have changed unnoted is
rolled up again from the start, so nothing that replaces or rewrites one needs to know of rollups
(sources.py). A bucket that reaches into several partitions is put together from a part for each,
and those parts are kept, so it can be mended after one of the partitions has been dropped.
"""
