"""The search_path of our sessions.

It is bare: only what is built in. So nobody can slip a function of theirs into our statements, and
PostgreSQL prints every other name with its schema, which makes the definitions that we store and
compare mean the same everywhere.

But a function in an index or a check may use a name without its schema, and even planning a query
of that table then fails on the bare path. In a database that has such a function, a session adds
the schemas that are safe (see sql/catalog/function_path.sql), and goes back to the bare path for
each query that prints names.

Sessions on an archive stay bare, as those of postgres_fdw are. So an index or a generated column
that would fail the application there fails the move instead. Checks get their path from `attach`,
in sql/routines/archive/build.sql.
"""

import re

import psycopg
from psycopg import errors

from archiver.db.sql import Sql, sql

BARE = "pg_catalog, pg_temp"

_PRINTS_NAMES = re.compile(
    r"\b(pg_get_\w+|pg_describe_object|pg_identify_object|format_type)\("
    r"|(::|\bto_)reg(class|type|proc|oper|collation|config|dictionary)"
)
_NOT_FOUND = (errors.UndefinedFunction, errors.UndefinedObject, errors.UndefinedTable)


def prints_names(query: Sql | str) -> bool:
    return bool(_PRINTS_NAMES.search(query if isinstance(query, str) else query.as_string()))


def switch(old: str, new: str) -> Sql:
    """A query that changes the path and returns a row, unless a caller has set one of its own."""
    return sql(
        "SELECT pg_catalog.set_config('search_path', {new}, false)"
        " WHERE pg_catalog.current_setting('search_path') OPERATOR(pg_catalog.=) {old}",
        old=old,
        new=new,
    )


def hint_for(error: psycopg.Error) -> str:
    """What to do, if a function of the application could not find a name."""
    function = re.search(r"(?:SQL|PL/\w+) function (\S+)", error.diag.context or "")
    if not (function and isinstance(error, _NOT_FOUND)):
        return ""
    return (
        f"function {function[1]} uses that name. If it exists, its schema is one that we do not"
        " search, such as one where other roles can create objects; name it with"
        " ALTER FUNCTION ... SET search_path = ..."
    )
