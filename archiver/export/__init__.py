"""Parquet files of partitions, in a folder or on S3. docs/export.md describes the format.

pyarrow is an extra, and slow to load, so the layers above import this package only to use it.
"""

from archiver.errors import ArchiverError

try:
    import pyarrow.parquet  # noqa: F401
except ImportError as error:
    raise ArchiverError(
        f"Parquet files need pyarrow, which cannot be loaded: {error}",
        hint="install archiver again with the extra parquet: pip install '.[parquet]'",
    ) from None
