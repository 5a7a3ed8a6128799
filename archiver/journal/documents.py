"""The JSON documents of the journal: exactly which fields are stored, and since which format.

A field that is added to one of these classes is not stored until it is listed here, under the
next format version. It needs a default either way, for the documents that lack it.
"""

import json
from enum import Enum

from archiver.catalog.definition import (
    Check,
    Column,
    ColumnNames,
    Definition,
    Grant,
    Index,
    Policy,
    Trigger,
)
from archiver.catalog.digest import Digest
from archiver.db.sql import Name
from archiver.journal.records import (
    FinalContents,
    Location,
    MovedKeys,
    RetiredSource,
    SavedDefinition,
)

# The fields of each class, by the format version that began to store them.
FIELDS: dict[int, dict[type, str]] = {
    1: {
        Name: "schema name",
        Digest: "rows checksum",
        Location: "server relation layout",
        RetiredSource: "place sealed",
        FinalContents: "columns digest",
        SavedDefinition: "definition names",
        MovedKeys: "indexes names",
        ColumnNames: "numbers",
        Definition: "oid name kind filenode bound owner comment unlogged tablespace options"
        " replica_identity row_security forced_row_security has_acl grants columns checks indexes"
        " triggers policies",
        Column: "name number type base length is_array collation deterministic not_null"
        " not_null_name default generated identity storage compression statistics options comment"
        " remote",
        Index: "name method text columns unique constraint plain inherited replica_identity"
        " cluster_on tablespace comment constraint_comment",
        Grant: "column privilege grantee grantable",
        Check: "name text valid comment",
        Trigger: "name text enabled inherited comment",
        Policy: "name text comment",
    },
    2: {Column: "virtual label"},
}


def stored_fields(kind: type) -> list[str]:
    return [name for added in FIELDS.values() for name in added.get(kind, "").split()]


def encode(document: object) -> str:
    """A record, or a dict, as JSON. `definition.parse` reads it back."""

    def plain(value: object) -> object:
        if isinstance(value, Enum):
            return value.value
        if not (names := stored_fields(type(value))):
            raise TypeError(f"the journal has no format for {type(value)}")
        return {name: getattr(value, name) for name in names}

    return json.dumps(document, default=plain)
