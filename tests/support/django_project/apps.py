from django.apps import AppConfig


class Meters(AppConfig):
    name = "tests.support.django_project"
    label = "meters"
