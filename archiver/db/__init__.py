"""Sessions, the lock-retry loop, the COPY pipe and the one way to build SQL."""

from archiver.db.context import Context, Purpose, in_parallel
from archiver.db.server import PRIMARY, DatabaseError, ServerId, UnreachableError, with_primary
from archiver.db.session import Session

__all__ = [
    "PRIMARY",
    "Context",
    "DatabaseError",
    "Purpose",
    "ServerId",
    "Session",
    "UnreachableError",
    "in_parallel",
    "with_primary",
]
