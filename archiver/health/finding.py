"""One thing that `check` has found, and what to do about it."""

from dataclasses import dataclass
from enum import IntEnum

from archiver.errors import ArchiverError, ConfigError


class Level(IntEnum):
    """The exit codes of a monitoring plugin."""

    OK = 0
    WARNING = 1
    CRITICAL = 2
    UNKNOWN = 3


@dataclass(frozen=True)
class Finding:
    level: Level
    message: str
    remedy: str = ""

    @classmethod
    def of(cls, error: ArchiverError) -> "Finding":
        level = Level.UNKNOWN if isinstance(error, ConfigError) else Level.CRITICAL
        return cls(level, error.message, error.hint)


def warning(message: str, remedy: str) -> Finding:
    return Finding(Level.WARNING, message, remedy)


def critical(message: str, remedy: str) -> Finding:
    return Finding(Level.CRITICAL, message, remedy)
