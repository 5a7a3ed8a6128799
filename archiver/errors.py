"""Every failure that the operator is meant to read: what happened, why, and what to do."""


class ArchiverError(Exception):
    """The command failed or was refused.

    `message` says what happened, `detail` why, and `hint` what to do about it.
    """

    exit_code = 1

    def __init__(self, message: str, *, detail: str = "", hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.detail = detail
        self.hint = hint

    def __str__(self) -> str:
        lines = [*self.detail.splitlines(), *([f"hint: {self.hint}"] if self.hint else [])]
        return "\n  ".join([self.message, *lines])


class ConfigError(ArchiverError):
    """The call or the configuration is wrong."""

    exit_code = 2


class DamageError(ArchiverError):
    """Data is not what it was proven to be."""


class DisturbedError(ArchiverError):
    """The application changed or needed the table while we worked on it; starting over is safe."""


class BusyError(ArchiverError):
    """Someone else has the locks that we need."""
