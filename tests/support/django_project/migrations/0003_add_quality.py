from django.db import migrations, models

from tests.support.django_project import for_each_model

Migration = for_each_model(
    "0002_add_note",
    lambda model: migrations.AddField(model, "quality", models.PositiveIntegerField(default=3)),
)
