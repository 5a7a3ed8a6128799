"""A Django app, `meters`, with one model on each of two existing tables."""

from django.db.migrations import Migration as Base

MODELS = ("rows", "columnar")


def for_each_model(previous, operation):
    """A migration that follows `previous`, with `operation(model)` for each model."""

    class Migration(Base):
        dependencies = [("meters", previous)] if previous else []
        operations = tuple(operation(model) for model in MODELS)

    return Migration
