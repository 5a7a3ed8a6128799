"""Naming a server, and the errors that come from one."""

from collections.abc import Iterable
from enum import Enum
from typing import Final

import psycopg

from archiver.errors import ArchiverError


class Primary(Enum):
    PRIMARY = None  # as the journal stores it


PRIMARY: Final = Primary.PRIMARY
# The primary, or the name of an archive.
ServerId = Primary | str


def with_primary(archives: Iterable[str]) -> list[ServerId]:
    return [PRIMARY, *archives]


class DatabaseError(ArchiverError):
    """A server rejected a statement. psycopg's own error is the `__cause__`."""

    def is_a(self, *kinds: type[psycopg.Error]) -> bool:
        """Whether the server's error was of one of psycopg's classes."""
        return isinstance(self.__cause__, kinds)


class UnreachableError(DatabaseError):
    """A server cannot be reached, rejects our login, or went away."""

    def __init__(self, server: ServerId, message: str, *, hint: str) -> None:
        super().__init__(message, hint=hint)
        self.server = server
