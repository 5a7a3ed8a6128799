from django.db import migrations, models

from tests.support.django_project import for_each_model

Migration = for_each_model(
    "0005_remove_ns",
    lambda model: migrations.AlterField(model, "note", models.CharField(max_length=40, null=True)),
)
