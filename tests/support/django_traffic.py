"""The application of docs/django.md, as a program. It does everything to a twin database too.

It creates the tables, prints a line, and keeps going until a little after it is sent a line. Then it
prints how often it did what, as JSON. Once its input ends, it works on one recent row, by its id.
It fails as soon as the two databases disagree.
"""

import json
import random
import re
import select
import sys
import types
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import django
from django.conf import settings
from django.db import IntegrityError, connections, models

GUIDE = Path(__file__).parents[2] / "docs/django.md"
NOW = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
LATER = NOW + timedelta(minutes=1)
DAYS = 170
STEPS_AFTER_THE_END = 120

settings.configure(
    DATABASES=json.loads(sys.stdin.readline()),
    INSTALLED_APPS=["sensors"],
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    USE_TZ=True,
)
sensors = sys.modules["sensors"] = types.ModuleType("sensors")
sensors.__path__, sensors.models = [str(GUIDE.parent)], models
django.setup()
for code in re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL):
    exec(code, vars(sensors))
Device, Reading = sensors.Device, sensors.Reading


def fields(reading):
    return reading.pk, reading.device_id, reading.taken_at, reading.value


def some_device(db, rng):
    return rng.choice(list(Device.objects.using(db).order_by("pk")))


def some_reading(db, rng):
    ids = Reading.objects.using(db).order_by("pk").values_list("pk", flat=True)
    return Reading.objects.using(db).get(pk=rng.choice(list(ids)))


def some_time(rng):
    """Often one that a device has a reading for already."""
    return NOW - timedelta(days=rng.randrange(DAYS), hours=rng.choice([0, 0, 1, 2]))


def add_device(db):
    device = Device.objects.using(db).create(name="a device")
    times = (NOW - timedelta(days=n) for n in reversed(range(0, DAYS, 2)))
    Reading.objects.using(db).bulk_create(
        Reading(device=device, taken_at=at, value=0) for at in times
    )


def create(db, rng):
    device = rng.choice([some_device(db, rng).pk] * 4 + [-1])
    return fields(
        Reading.objects.using(db).create(device_id=device, taken_at=some_time(rng), value=1)
    )


def get(db, rng):
    return fields(some_reading(db, rng))


def save(db, rng):
    reading = some_reading(db, rng)
    reading.value = rng.random()
    reading.save()
    reading.refresh_from_db()
    return fields(reading)


def latest(db, rng):
    return fields(some_device(db, rng).reading_set.filter(taken_at__lte=NOW).latest())


def bulk_create(db, rng):
    device = some_device(db, rng)
    readings = [Reading(device=device, taken_at=some_time(rng), value=2) for _ in range(6)]
    Reading.objects.using(db).bulk_create(readings, ignore_conflicts=True)
    return device.reading_set.count()


def cascade(db, rng):
    deleted = some_device(db, rng).delete()
    add_device(db)
    return deleted


def annotate(db, rng):
    readings = Reading.objects.using(db).filter(pk=some_reading(db, rng).pk)
    return readings.annotate(n=models.Count("device__reading")).get().n


def view(db, rng):
    with connections[db].cursor() as cursor:
        cursor.execute("SELECT * FROM readings_per_device ORDER BY 1")
        return cursor.fetchall()


def by_recent_id(db, rng):
    readings = Reading.objects.using(db)
    reading = readings.get(
        pk=readings.create(device=some_device(db, rng), taken_at=LATER, value=3).pk
    )
    reading.value = 4
    reading.save()
    return fields(readings.get(pk=reading.pk)), reading.delete()


def outcome(operation, db, seed):
    try:
        return "done", operation(db, random.Random(seed))
    except IntegrityError as error:
        return error.__cause__.sqlstate, None


def step(number):
    operations = [create, create, get, save, latest, bulk_create, cascade, annotate, view]
    operation = operations[number % len(operations)]
    found, expected = (outcome(operation, db, number) for db in ("default", "twin"))
    assert found == expected, (operation.__name__, found, expected)
    return f"{operation.__name__} {found[0]}"


for db in connections:
    with connections[db].schema_editor() as editor:
        editor.create_model(Device)
        editor.create_model(Reading)
        editor.execute(
            "CREATE VIEW readings_per_device AS"
            " SELECT device_id, count(*), max(taken_at) FROM sensors_reading GROUP BY 1"
        )
    for _ in range(3):
        add_device(db)
print("running", flush=True)

steps = 0
while not select.select([sys.stdin], [], [], 0.02)[0]:
    step(steps := steps + 1)
done = Counter(step(-n) for n in range(1, STEPS_AFTER_THE_END + 1))
found, expected = (sorted(map(fields, Reading.objects.using(db))) for db in ("default", "twin"))
assert found == expected
print(json.dumps(done), flush=True)

sys.stdin.read()
connections.close_all()
found, expected = (outcome(by_recent_id, db, 0) for db in ("default", "twin"))
assert found == expected
print(found[0])
