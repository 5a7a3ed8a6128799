"""What a table would take on btrfs in each layout, from the files that its sample would make."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median_low

from archiver.archive.layouts.columnar import BATCH_BYTES, BATCH_ROWS
from archiver.catalog.definition import Index
from archiver.inspection import storage
from archiver.inspection.sample import Row, Sample

# Every file takes a sector at least, however little it holds. The rows layout has a heap and a
# BRIN index, each with one map. The columnar one has batches and their TOAST, each with a map and
# an index, and two indexes for late rows.
ROWS_FILES = 4
COLUMNAR_FILES = 8
_ARRAY_HEADER = 20


class Estimator:
    def __init__(self, sample: Sample, index_bytes: dict[str, int]) -> None:
        """`index_bytes` has the present size of each index, by name."""
        self._sample = sample
        self._index_bytes = index_bytes
        self._scale = sample.table_rows / sample.rows
        self._places = {column.name: n for n, column in enumerate(sample.columns)}
        self._rows = [row.values for period in sample.periods for row in period]
        heap, self._ctids = storage.heap(
            (storage.null_bitmap(values), storage.fields(sample.columns, values))
            for values in self._rows
        )
        self._heap_bytes = storage.on_btrfs(heap) * self._scale

    def rows(self, indexes: Sequence[Index]) -> int:
        """Sorted rows with BRIN and some other indexes, on an archive or in a tablespace."""
        files = (ROWS_FILES + len(indexes)) * self._sample.table_periods
        return round(self._heap_bytes + sum(map(self._index, indexes)) + files * storage.SECTOR)

    def _index(self, index: Index) -> float:
        if index.method != "btree" or not index.plain or set(index.columns) - set(self._places):
            return self._index_bytes.get(index.name or "", 0)
        places = [self._places[name] for name in index.columns]
        columns = [self._sample.columns[place] for place in places]
        entries, first = [], 0
        for period in self._sample.periods:
            keys = [tuple(row.values[place] or None for place in places) for row in period]
            # The binary format is big-endian, so its bytes sort about as the values do.
            for n in sorted(range(len(keys)), key=lambda n: [value or b"" for value in keys[n]]):
                entries.append((self._ctids[first + n], storage.fields(columns, keys[n])))
            first += len(period)
        return storage.on_btrfs(storage.btree(entries)) * self._scale

    def columnar(self, series: Sequence[str], time: str) -> int:
        """Batches of arrays. PostgreSQL's own compression of them, before zstd, is left out."""
        series_places, time_place = [self._places[name] for name in series], self._places[time]
        columns = self._sample.columns
        series_columns = [columns[place] for place in series_places]
        tuples, chunks, keys = [], [], []
        for runs in self._batches(series_places):
            rows = [row for run in runs for row in run]
            key = storage.fields(series_columns, tuple(rows[0].values[n] for n in series_places))
            data = key + len(rows).to_bytes(8, "little") + (rows[0].values[time_place] or b"")
            for place, column in enumerate(columns):
                if place == time_place:
                    array = b"".join(_residuals(run, place) for run in runs)
                elif place not in series_places:
                    values = [row.values[place] for row in rows]
                    array = storage.null_bitmap(values) + b"".join(
                        storage.stored(column, v, in_array=True) for v in values if v is not None
                    )
                else:
                    continue
                array = bytes(_ARRAY_HEADER) + array
                if len(array) > storage.TOAST_CHUNK:
                    chunks.append(array)
                    array = len(chunks).to_bytes(18, "little")  # a pointer to it
                data += array
            tuples.append((b"", data))
            keys.append(key)
        batches, ctids = storage.heap(tuples)
        files = (batches, b"".join(chunks), storage.btree(zip(ctids, keys, strict=True)))
        least = COLUMNAR_FILES * storage.SECTOR * self._sample.table_periods
        return round(sum(map(storage.on_btrfs, files)) * self._scale + least)

    def _batches(self, series: Sequence[int]) -> Iterator[list[list[Row]]]:
        """Batches as long as the real ones would be, each from one or more runs of a series.

        The sample has only a part of a series' period, so several runs stand in for the whole.
        """
        sample = self._sample
        windows: dict[object, set[int]] = defaultdict(set)
        runs = []
        for period in sample.periods:
            for name, rows in groupby(period, lambda row: [row.values[n] for n in series]):
                runs.append(run := list(rows))
                windows[tuple(name)].update(row.window for row in run)
        # A series that shows in one window only, such as a session, has no more rows elsewhere.
        lasting = sum(len(seen) > 1 for seen in windows.values()) > len(windows) / 2
        stretch = len(sample.periods) / sample.table_periods / sample.coverage if lasting else 1
        width = sum(len(value or b"") for values in self._rows for value in values) / sample.rows
        most = max(1, min(BATCH_ROWS, int(BATCH_BYTES / max(width, 1))))
        batch: list[list[Row]] = []
        for run in runs:
            for at in range(0, len(run), most):
                batch.append(run[at : at + most])
                if len(batch) >= round(stretch) or sum(map(len, batch)) >= most:
                    yield batch
                    batch = []
        if batch:
            yield batch


def _residuals(run: Sequence[Row], place: int) -> bytes:
    """What is left of a run's times after a prediction, as in sql/layouts/columnar_pack.sql."""
    values = [row.values[place] or b"" for row in run]
    # Within a period, the bits of a float count in equal steps too.
    ticks = [int.from_bytes(value, signed=True) for value in values]
    step = median_low(b - a for a, b in pairwise(ticks)) if len(ticks) >= 64 else 1
    size = max(map(len, values))
    mask = (1 << 8 * size) - 1
    return b"".join(
        ((tick - ticks[0] - n * step) & mask).to_bytes(size, "little")
        for n, tick in enumerate(ticks)
    )
