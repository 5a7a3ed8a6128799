"""The settings, with their types and limits. docs/configuration.md says what each means."""

import os
import re
import shlex
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import combinations
from typing import Annotated, Literal, Self, TypeVar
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
