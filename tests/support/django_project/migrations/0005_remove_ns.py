from django.db import migrations

from tests.support.django_project import for_each_model

Migration = for_each_model("0004_rename_value", lambda model: migrations.RemoveField(model, "ns"))
