"""`export`: write the chosen partitions to a place as Parquet."""

from archiver.actions.base import Action
from archiver.actions.export import Export
from archiver.commands.selection import Selection, on_partitions
from archiver.db import Context
from archiver.errors import ConfigError
from archiver.tables.model import Partition, Table


def export(context: Context, selection: Selection, place: str | None, replace: bool) -> int:
    def choose(table: Table, partition: Partition) -> Action:
        return Export(table, partition.span, place=place_for(table, place, "--to"), replace=replace)

    return on_partitions(context, selection, choose)


def place_for(table: Table, given: str | None, option: str) -> str:
    if place := given or table.config.export_to:
        return place
    raise ConfigError(
        f"{table.name} has no export_to", hint=f"name a folder or s3://BUCKET/PATH with {option}"
    )
