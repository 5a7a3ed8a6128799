from django.db import migrations, models

from tests.support.django_project import for_each_model

Migration = for_each_model(
    None,
    lambda model: migrations.CreateModel(
        model,
        [
            ("pk", models.CompositePrimaryKey("itemid", "clock", primary_key=True)),
            ("itemid", models.BigIntegerField()),
            ("clock", models.IntegerField()),
            ("value", models.FloatField()),
            ("ns", models.IntegerField()),
        ],
    ),
)
