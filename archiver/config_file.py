"""The configuration file: finding it, reading it, and saying what is wrong with it."""

import difflib
import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from pydantic import (
    ValidationError,
)

from archiver.config import ArchiveConfig, Config, PrimaryConfig, TableConfig
from archiver.errors import ConfigError

SEARCH_PATH = (Path("archiver.toml"), Path("/etc/archiver/archiver.toml"))
MAX_BYTES = 1 << 20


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
