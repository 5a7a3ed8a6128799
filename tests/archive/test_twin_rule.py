"""Random migrations, writes and commands: an archived table agrees with its twin, or fails."""

import random

import psycopg
import pytest

from tests.support.site import FEBRUARY, JANUARY
from tests.support.twin import READ, Twins

# Few names, so that a new column often gets that of an old one.
NAMES = ["value", "ns", "note", "price", "s", "a", "b"]
VALUES = {
    "integer": ["0", "7", "-3"],
    "bigint": ["7", "5000000000"],
    "double precision": ["1.25", "-0.5"],
    "numeric(6,2)": ["1.25", "30"],
    "numeric(9,2)": ["1.25", "1234567"],
    "character varying(8)": ["''", "'short'"],
    "character varying(20)": ["'short'", "'rather longer'"],
    "text": ["'short'", "'it''s a text of some length'"],
    "boolean": ["true", "false"],
}
NUMBERS = list(VALUES)[:5]
TEXTS = list(VALUES)[5:8]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(metafunc.config.getoption("twin_seeds")))


class Steps:
    """Each method that starts with `step` gives a statement that suits the twin as it is now."""

    def __init__(self, twin, rng):
        self.twin, self.rng = twin, rng

    def _ask(self, query):
        return self.twin.execute(query).fetchall()

    def _columns(self):
        return self._ask("""SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid = 'history'::regclass AND attnum > 2 AND NOT attisdropped ORDER BY attnum""")

    def _column(self):
        return self.rng.choice(self._columns() or [("itemid", "bigint")])

    def _free_name(self):
        taken = dict(self._columns())
        return self.rng.choice([name for name in NAMES if name not in taken] or ["c"])

    def _enum(self):
        return self._ask(
            "SELECT typname FROM pg_type WHERE typtype = 'e' AND typnamespace = 'twin'::regnamespace"
        )[0][0]

    def _value(self, kind):
        labels = f"SELECT quote_literal(unnest(enum_range(NULL::{self._enum()})))"
        return self.rng.choice([*VALUES.get(kind, [row[0] for row in self._ask(labels)]), "NULL"])

    def _condition(self):
        name, kind = self._column()
        return f"{name} {self.rng.choice(['<', '>=', '<>'])} {self._value(kind)}"

    def _check(self):
        return f"check_{self.rng.randrange(2)}"

    def step_add(self):
        kind = self.rng.choice([*VALUES, self._enum()])
        rest = self.rng.choice(["", "DEFAULT {}", "DEFAULT {} NOT NULL"]).format(self._value(kind))
        return f"ALTER TABLE history ADD {self._free_name()} {kind} {rest}"

    step_add_more = step_add

    def step_drop(self):
        return f"ALTER TABLE history DROP {self.rng.choice(NAMES)}"

    def step_rename(self):
        return f"ALTER TABLE history RENAME {self.rng.choice(NAMES)} TO {self._free_name()}"

    def step_alter(self):
        name, kind = self._column()
        changes = [
            "SET NOT NULL",
            "DROP NOT NULL",
            "DROP DEFAULT",
            f"SET DEFAULT {self._value(kind)}",
        ]
        return f"ALTER TABLE history ALTER {name} {self.rng.choice(changes)}"

    def step_retype(self):
        name, kind = self._column()
        return f"ALTER TABLE history ALTER {name} TYPE {self.rng.choice(NUMBERS if kind in NUMBERS else TEXTS)}"

    def step_check(self):
        name = self._check()
        add = f"DROP CONSTRAINT IF EXISTS {name}, ADD CONSTRAINT {name} CHECK ({self._condition()})"
        others = [f"VALIDATE CONSTRAINT {name}", f"DROP CONSTRAINT {name}"]
        return f"ALTER TABLE history {self.rng.choice([add, add + ' NOT VALID', *others])}"

    def step_enum(self):
        one, other = self.rng.sample(["on", "off", "idle", "gone"], 2)
        renamed = "mode" if self._enum() == "state" else "state"
        changes = [
            f"ADD VALUE '{one}'",
            f"RENAME VALUE '{one}' TO '{other}'",
            f"RENAME TO {renamed}",
        ]
        return f"ALTER TYPE {self._enum()} {self.rng.choice(changes)}"

    def step_insert(self):
        clock = self.rng.choice([JANUARY, JANUARY, FEBRUARY]) + self.rng.randrange(99)
        values = "".join(f", {self._value(kind)}" for _, kind in self._columns())
        return f"INSERT INTO history VALUES (1, {clock}{values})"

    step_insert_more = step_insert

    def step_update(self):
        name, kind = self._column()
        return f"UPDATE history SET {name} = {self._value(kind)} WHERE clock % 7 = {self.rng.randrange(7)}"

    def step_delete(self):
        return f"DELETE FROM history WHERE clock % 11 = {self.rng.randrange(11)} AND {self._condition()}"

    def filtered_read(self):
        return f"SELECT count(*), sum(clock) FROM history WHERE {self._condition()}"

    def draw(self):
        return getattr(self, self.rng.choice([name for name in dir(self) if name[:4] == "step"]))()


def twin_refuses(twins, statement):
    try:
        with twins.twin.transaction(force_rollback=True):
            twins.twin.execute(statement)
    except psycopg.Error:
        return True
    return False


@pytest.mark.parametrize("event_trigger", [True, pytest.param(False, marks=pytest.mark.thorough)])
def test_they_agree_or_it_fails(site, layout, event_trigger, seed):
    rng = random.Random(f"{layout} {event_trigger} {seed}")
    twins = Twins(site, layout)
    steps, reads = Steps(twins.twin, rng), 0
    if not event_trigger:
        twins.without_event_trigger()
    for _ in range(40):
        if rng.random() < 0.1:
            command = rng.choice(
                [
                    "sync",
                    "sync",
                    "compact 2018-01",
                    "offline,online",
                    "restore 2018-01,move 2018-01",
                ]
            )
            print(command)
            for words in command.split(","):
                site.run(*words.split())
            if command == "sync":
                site.run("verify")
                twins.agree()
            continue
        statement = steps.draw()
        print(statement)
        converts = not event_trigger and "TYPE" in statement
        if converts:  # it would leave no trace of an earlier conversion, or of a column's default
            site.run("sync")
        # With no event trigger, nothing of ours runs in a migration, so none can be refused.
        if event_trigger or statement[:5] != "ALTER" or not twin_refuses(twins, statement):
            twins.attempt(statement)
        twins.attempt(steps.filtered_read())
        failure = twins.attempt(READ)
        reads += failure is None
        # After a conversion has rewritten the local month, nothing would show a later default.
        if converts or (failure and rng.random() < 0.2):
            print("sync")
            site.run("sync")
    site.run("sync")
    site.run("verify")
    twins.agree()
    assert reads > 5, "nearly everything failed, which proves nothing"
