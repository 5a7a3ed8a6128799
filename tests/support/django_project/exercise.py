"""Apply the migrations one by one, and use the ORM on the archived month after each."""

import json
import os
import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from tests.support.django_project import MODELS

# What a row that was archived before any migration must show after each.
EXPECTED = {
    "0001_initial": {},
    "0002_add_note": {"note": None},
    "0003_add_quality": {"note": None, "quality": 3},
    "0004_rename_value": {"reading": 13.0},
    "0005_remove_ns": {"quality": 3},
    "0006_widen_note": {"note": None},
    "0007_backfill": {"note": "backfilled by a migration", "quality": 3},
    "0008_require_note": {"note": "backfilled by a migration"},
}


def exercise(model, clock, expected):
    archived = model.objects.get(itemid=10001, clock=clock + 7)
    assert {name: getattr(archived, name) for name in expected} == expected
    values = {field.name: getattr(archived, field.name) for field in model._meta.concrete_fields}
    late = model.objects.create(**values | {"itemid": 1})
    number = "value" if "value" in values else "reading"
    setattr(late, number, -1.0)
    late.save()
    assert list(model.objects.filter(itemid=1).values_list(number, flat=True)) == [-1.0]
    assert late.delete()[0] == 1
    print("read and written")


database = json.loads(os.environ["TEST_DATABASE"]) | {"ENGINE": "django.db.backends.postgresql"}
settings.configure(DATABASES={"default": database}, INSTALLED_APPS=["tests.support.django_project"])
django.setup()
for name, expected in EXPECTED.items():
    call_command("migrate", "meters", name, fake_initial=True, verbosity=0)
    apps = MigrationLoader(connection).project_state(("meters", name)).apps
    for model in MODELS:
        exercise(apps.get_model("meters", model), int(sys.argv[1]), expected)
