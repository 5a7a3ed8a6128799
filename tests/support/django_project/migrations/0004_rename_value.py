from django.db import migrations

from tests.support.django_project import for_each_model

Migration = for_each_model(
    "0003_add_quality", lambda model: migrations.RenameField(model, "value", "reading")
)
