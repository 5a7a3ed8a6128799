from django.db import migrations

from tests.support.django_project import for_each_model

Migration = for_each_model(
    "0006_widen_note",
    lambda model: migrations.RunSQL(
        f"UPDATE meters_{model} SET note = 'backfilled by a migration' WHERE itemid = 10001"
    ),
)
