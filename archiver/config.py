"""The configuration file: finding it, reading it, and saying what is wrong with it."""

import difflib
import os
import re
import shlex
import tomllib
import unicodedata
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from zoneinfo import ZoneInfo, available_timezones

import psycopg
from dateutil.relativedelta import relativedelta
from psycopg.conninfo import conninfo_to_dict
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from archiver.buckets import Width
from archiver.errors import ConfigError
from archiver.periods import Epoch, Interval, parse_duration, seconds

T = TypeVar("T")
LayoutName = Literal["rows", "columnar"]

SEARCH_PATH = (Path("archiver.toml"), Path("/etc/archiver/archiver.toml"))
MAX_BYTES = 1 << 20
DAY = 86400


def check_dsn(dsn: str) -> str:
    """Reject a malformed libpq string here, because libpq's own complaint quotes the password."""
    problem = ValueError(
        "not a libpq connection string; in a URL, percent-encode the password's @, / and %"
    )
    try:
        parts = conninfo_to_dict(dsn)
    except psycopg.Error:
        raise problem from None
    # libpq would take the rest, with any password, for part of a name, and quote that in errors.
    if any(re.search(r"[^\0-~][a-z_]+=", str(v)) for k, v in parts.items() if k != "password"):
        raise ValueError("a no-break space or the like stands between two settings; retype it")
    spilled = "@" in str(parts.get("host", ""))[1:] or not re.fullmatch(
        r"[\d,]*", str(parts.get("port", ""))
    )
    if spilled or re.match(r"\w+://[^@]*/[^?]*@", dsn):
        raise problem
    return dsn


def parse_rate(text: str) -> int:
    """Bytes a second, from `20 MB/s`."""
    try:
        rate = TypeAdapter(ByteSize).validate_python(text.strip().lower().removesuffix("/s"))
    except ValidationError:
        rate = ByteSize(0)
    if rate < 1000:
        raise ValueError(f'{text!r} is not a rate of at least 1 kB/s; write it like "20 MB/s"')
    return int(rate)


def parse_zone(text: str) -> ZoneInfo:
    zones = {name.lower(): name for name in available_timezones()}
    if name := zones.get(text.strip().lower()):
        return ZoneInfo(name)
    raise ValueError(f'{text!r} is not a time zone; name one like "Europe/Helsinki"')


def parse_place(text: str) -> str:
    """A PLACE for Parquet files: an absolute path, or s3://BUCKET/PATH."""
    if re.fullmatch(r"(?i)s3://[\w.-]+(/[^?#@]*)?", text.strip()):
        return "s3://" + "/".join(filter(None, text.strip()[5:].split("/")))
    if not text.strip() or re.match(r"\s*\w+:/", text):  # not quoted, since it may hold a key
        raise ValueError(
            "expected a folder or s3://BUCKET/PATH; credentials go in the AWS variables"
        )
    return os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111 (links stay links)


def _fixed_place(text: str) -> str:
    place = parse_place(text)
    if not place.startswith("s3://") and not text.startswith("/"):
        raise ValueError("write the folder's whole path, so that every run finds the same one")
    return place


def _text(parse: Callable[[str], object]) -> BeforeValidator:
    def validate(value: object) -> object:
        if not isinstance(value, str):
            raise ValueError(f"expected text in quotes, with its unit if it has one, not {value!r}")
        return parse(value)

    return BeforeValidator(validate)


def _age(text: str) -> relativedelta | None:
    return None if text.strip().lower() == "never" else parse_duration(text)


def _columns(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _kept_indexes(value: object) -> object:
    if isinstance(value, bool):
        return value
    if isinstance(value, list | tuple) and all(isinstance(name, str) and name for name in value):
        return tuple(value)
    raise ValueError(f'expected true, false or a list such as ["readings_time_idx"], not {value!r}')


def _widths(value: object) -> object:
    if not isinstance(value, list | tuple) or not all(isinstance(text, str) for text in value):
        raise ValueError(f'expected a list such as ["1 hour", "1 day"], not {value!r}')
    return tuple(sorted(set(map(Width.parse, value))))


Word = Annotated[T, _text(lambda text: text.strip().lower())]
Dsn = Annotated[str, AfterValidator(lambda dsn: check_dsn(dsn.strip())), Field(repr=False)]
Command = Annotated[tuple[str, ...], _text(shlex.split)]
Network = Annotated[IPv4Network | IPv6Network, _text(lambda text: ip_network(text.strip()))]
Age = Annotated[relativedelta | None, _text(_age)]
Seconds = Annotated[float, _text(lambda text: seconds(parse_duration(text)))]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)


class PrimaryConfig(Section):
    dsn: Dsn
    lock_budget: Annotated[Seconds, Field(ge=0.02, le=3600)] = 0.25
    lock_patience: Annotated[Seconds, Field(le=86400)] = 30
    max_standby_lag: ByteSize = ByteSize(256 * 10**6)
    standby_patience: Seconds = 60
    compsize: Command = ()


class ArchiveConfig(Section):
    dsn: Dsn
    link: Dsn = ""
    link_from: Annotated[tuple[Network, ...], BeforeValidator(_columns)] = ()
    compsize: Command = ()


class TableConfig(Section):
    order_by: Annotated[tuple[str, ...], BeforeValidator(_columns)] = ()
    interval: Word[Interval | None] = None
    epoch: Word[Epoch | None] = None
    timezone: Annotated[ZoneInfo | None, _text(parse_zone)] = None
    create_partitions: bool = True
    premake: Annotated[int, BeforeValidator(lambda value: str(value)), Field(ge=0, le=1000)] = 3
    cluster_after: Age = None
    archive_after: Age = None
    drop_after: Age = None
    export_to: Annotated[str | None, _text(_fixed_place)] = None
    rollups: Annotated[tuple[Width, ...], BeforeValidator(_widths)] = ()
    archive: str | None = None
    layout: Word[LayoutName | None] = None
    cluster: Word[Literal["auto", "always"]] = "auto"
    tablespace: Annotated[str, Field(pattern=r"\S")] | None = None
    keep_indexes: Annotated[bool | tuple[str, ...] | None, BeforeValidator(_kept_indexes)] = None
    remote_estimates: bool = False
    sort_on: Word[Literal["primary", "archive"]] = "archive"
    rate_limit: Annotated[int | None, _text(parse_rate)] = None
    keep_source: Seconds = 0
    keep_trash: Seconds = 7 * DAY
    compact_percent: Annotated[float, Field(gt=0)] = 5
    dedupe: bool = False
    discard_where: Annotated[str, Field(pattern=r"\S")] | None = None
    allow_published: bool = False
    prune_by_id: bool = True

    @property
    def thins(self) -> bool:
        return self.dedupe or self.discard_where is not None

    def keeps_index(self, *names: str, archived: bool) -> bool:
        """Whether a sorted partition keeps, beside BRIN, an index that it could do without.

        `names` are the index's own name and that of the parent's index, if it has one. Unless
        `keep_indexes` says otherwise, indexes are kept only in the `tablespace`.
        """
        if isinstance(self.keep_indexes, tuple):
            return any(name in self.keep_indexes for name in names)
        if self.keep_indexes is None:
            return self.tablespace is not None and not archived
        return self.keep_indexes

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        stages = ("cluster_after", "archive_after", "drop_after")
        ages = {key: seconds(age) for key in stages if (age := getattr(self, key)) is not None}
        for early, late in combinations(ages, 2):
            if ages[late] < ages[early]:
                raise ValueError(f"{late} is shorter than {early}; lengthen it, or remove one")
        if ages.get("drop_after", DAY) < DAY:
            raise ValueError(
                "drop_after is under a day; lengthen it, or remove it to keep the data for ever"
            )
        if len(set(self.order_by)) < len(self.order_by):
            raise ValueError("order_by names a column twice")
        return self


class Config(Section):
    primary: PrimaryConfig
    archives: dict[str, ArchiveConfig] = {}
    tables: dict[str, TableConfig] = {}

    @model_validator(mode="after")
    def _archives_exist(self) -> Self:
        for name, table in self.tables.items():
            if table.archive is not None or table.archive_after is not None:
                try:
                    self.archive_name(table.archive)
                except ConfigError as error:
                    raise ValueError(f"[tables.{name!r}]: {error.message}; {error.hint}") from None
        return self

    def archive_name(self, name: str | None) -> str:
        """The archive of that name, or the only one."""
        if name in self.archives:
            return name
        if not self.archives:
            raise ConfigError("no archive is configured", hint="add [archives.NAME] with its dsn")
        known = ", ".join(self.archives)
        if name is not None:
            raise ConfigError(
                f"archive {name!r} is not configured", hint=f"add it, or use one of: {known}"
            )
        if len(self.archives) > 1:
            raise ConfigError(
                "several archives are configured",
                hint=f"set the table's archive to one of: {known}",
            )
        return next(iter(self.archives))


def load(path: Path | None = None) -> Config:
    """Read the named file, else $ARCHIVER_CONFIG, else the first file on the search path."""
    if path is None and os.environ.get("ARCHIVER_CONFIG"):
        path = Path(os.environ["ARCHIVER_CONFIG"])
    path = path or next(filter(os.path.exists, SEARCH_PATH), None)
    if path is None:
        raise ConfigError(
            "no configuration file found",
            hint=f"write ./{SEARCH_PATH[0]} or {SEARCH_PATH[1]}, or name one with --config",
        )
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path} is over the limit of 1 MiB", hint="is it the right file?")
        text = content.decode("utf-8-sig")
        document = tomllib.loads(text)
        if _has_nul(document):  # libpq would silently cut a name or a DSN short there
            raise ConfigError(f"{path} has a NUL character in a name or a value", hint="remove it")
        return Config.model_validate(document)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text", hint="save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(
            f"{path} is not valid TOML: {error}",
            hint=_odd_character(text, str(error))
            or 'write each key once, as key = "value", with straight quotes',
        ) from None
    except ValidationError as error:
        # A misspelt key is also a missing one; the misspelling is the news.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise _explain(path, dict(problems[0])) from None


def _has_nul(value: object) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return any(map(_has_nul, value)) if isinstance(value, list) else "\0" in str(value)


def _odd_character(text: str, complaint: str) -> str:
    """Name the character that the parser stopped at, if it is invisible or looks like another.

    The line itself is not shown, since it may hold a password.
    """
    place = re.search(r"line (\d+), column (\d+)", complaint)
    if place is None:
        return ""
    line, column = text.replace("\r\n", "\n").split("\n")[int(place[1]) - 1], int(place[2])
    found = line[column - 1 : column]
    if found == "\r":
        return "its lines end in CR alone; save it with LF or CRLF"
    if found.isascii() and found.isprintable():
        return ""
    name = unicodedata.name(found, "a control character")
    return f"the character there is U+{ord(found):04X}, {name}; retype it"


def _explain(path: Path, problem: dict[str, Any]) -> ConfigError:
    location = [str(part) for part in problem["loc"]]
    depth = 2 if location[:1] in (["tables"], ["archives"]) else 1
    if problem["type"] in ("extra_forbidden", "missing"):
        depth = min(depth, len(location) - 1)
    section, key = location[:depth], ".".join(location[depth:])
    header = ".".join(part if part.isidentifier() else f'"{part}"' for part in section)
    where = f"{path}: [{header}]" if section else f"{path}:"
    if problem["type"] == "missing":
        return ConfigError(f"{where} {key} is missing", hint="add it; sections are " + _SECTIONS)
    if problem["type"] == "model_type":
        return ConfigError(f"{where} is not a section", hint="sections are " + _SECTIONS)
    if problem["type"] != "extra_forbidden":
        reason = problem["msg"].removeprefix("Value error, ")
        return ConfigError(f"{where} {key}: {reason}" if key else f"{where} {reason}")
    models = {"primary": PrimaryConfig, "archives": ArchiveConfig, "tables": TableConfig}
    known = list((models[section[0]] if section else Config).model_fields)  # type: ignore[attr-defined]
    if section[:1] == ["tables"] and isinstance(problem["input"], dict):
        hint = f'quote a name that has a dot: [tables."{section[1]}.{key}"]'
    elif nearest := difflib.get_close_matches(key.lower(), known, n=1):
        hint = f"did you mean {nearest[0]}?"
    else:
        hint = "the keys here are " + ", ".join(known)
    return ConfigError(f"{where} unknown key {key}", hint=hint)


_SECTIONS = '[primary], [archives.NAME] and [tables."NAME"]'
