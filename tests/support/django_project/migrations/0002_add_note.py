from django.db import migrations, models

from tests.support.django_project import for_each_model

Migration = for_each_model(
    "0001_initial",
    lambda model: migrations.AddField(model, "note", models.CharField(max_length=8, null=True)),
)
