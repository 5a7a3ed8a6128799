"""One installation: a database on each server, ordinary roles, and a configuration file."""

import io
import json
import re
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from archiver import config_file
from archiver.cli.main import invoke
from archiver.cli.terminal import Terminal
from archiver.commands import run as nightly
from archiver.db.context import Context
from archiver.db.sql import ident, load
from archiver.sandbox import history
from archiver.sandbox.pair import scratch_folder

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
SERVER_SETTINGS = {"shared_buffers": "64MB", "wal_level": "logical", "log_statement": "ddl"}
JANUARY, FEBRUARY = history.month_bounds("2018-01")
MARCH = history.month_bounds("2018-03")[0]
IN_JANUARY = f"clock >= {JANUARY} AND clock < {FEBRUARY}"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


def day(text):
    return datetime.fromisoformat(text).replace(hour=3, tzinfo=UTC)


def eventually(condition, seconds=30):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.02)
    return result


def readings_query(start, end, step, series):
    """The SELECT with which the sandbox makes up its readings."""
    insert = load(
        "sandbox/readings", table=ident("history"), start=start, end=end, step=step, series=series
    )
    return "SELECT" + insert.as_string().partition("\nSELECT")[2]


def create_database(server, name, options=""):
    """`app` owns tables, `tool` runs archiver, `visitor` has only what it is granted."""
    if not server.running:
        server.start()
    with server.connect() as admin:
        if not admin.execute("SELECT to_regrole('tool')").fetchone()[0]:
            for role in ("app", "tool", "visitor"):
                admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{server.password}'")
        admin.execute(f"CREATE DATABASE {name} OWNER app {options}")


def drop_database(server, name):
    if server.running:
        with server.connect() as admin:
            admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextmanager
def open_site(primary, archive, archive_options=""):
    with ExitStack() as stack:
        site = Site(primary, archive, stack.enter_context(scratch_folder()), stack)
        create_database(primary, site.database)
        stack.callback(drop_database, primary, site.database)
        site.add_archive("cold", archive, archive_options)
        yield site


class Site:
    def __init__(self, primary, archive, folder, stack):
        self.primary, self.archive, self.folder, self.stack = primary, archive, folder, stack
        self.database = f"t_{secrets.token_hex(4)}"
        self.path = folder / "archiver.toml"
        self.settings = {
            "primary": {"dsn": primary.dsn(self.database, "tool")},
            "archives": {},
            "tables": {"history": {}},
        }
        self.archives = {}

    def add_archive(self, name, server, options=""):
        database = f"{self.database}_{name}"
        create_database(server, database, options)
        self.stack.callback(drop_database, server, database)
        self.archives[name] = (server, database)
        self.settings["archives"][name] = {"dsn": server.dsn(database, "tool")}

    def configure(self, table="history", **settings):
        self.settings["tables"].setdefault(table, {}).update(settings)

    def only(self, table, **settings):
        self.settings["tables"] = {table: settings}

    def impatient(self):
        self.settings["primary"].update(lock_patience="1 s", standby_patience="1 s")

    def write_config(self):
        sections = {"primary": self.settings["primary"]}
        for kind in ("archives", "tables"):
            for name, keys in self.settings[kind].items():
                sections[f"{kind}.{json.dumps(name, ensure_ascii=False)}"] = keys
        self.path.write_text(
            "".join(
                f"[{header}]\n"
                + "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in keys.items())
                for header, keys in sections.items()
            )
        )
        return ["--config", str(self.path)]

    # The command

    def run(self, *arguments, code=0):
        result = self.attempt(*arguments)
        assert result.code == code, result.text
        return result

    def attempt(self, *arguments):
        """Run the command in this process, whatever its exit code."""
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            code = invoke([*self.write_config(), *arguments])
        return Result(code, out.getvalue(), err.getvalue())

    def spawn(self, *arguments, cwd=ROOT):
        """Start the command in a process of its own, with the code that is in `cwd`."""
        command = [sys.executable, "-m", "archiver", *self.write_config(), *arguments]
        process = subprocess.Popen(
            command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def night(self, now):
        """`run` on another date, which the command itself allows only as a dry run."""
        self.write_config()
        out = io.StringIO()
        context = Context(config_file.load(self.path), Terminal(), now)
        with redirect_stdout(out), redirect_stderr(io.StringIO()) as err, context:
            assert nightly.run(context) == 0, err.getvalue()
        return out.getvalue()

    def init(self, *arguments, code=0):
        for name, (server, _) in self.archives.items():
            admins = ["--primary-admin", self.primary.dsn(), "--archive-admin", server.dsn()]
            result = self.run("init", "--archive", name, *admins, *arguments, code=code)
        return result

    def status(self):
        return json.loads(self.run("status", "--format", "json").out)

    def findings(self):
        """All that `check` says of a table that has no partition for the present."""
        out = self.run("check", code=2).out
        assert "has no partition for the present" in out
        # This comes last, so no error has cut the checks short.
        assert "archive cold: transaction ID age" in out
        return out

    def partitions(self):
        return {p["period"]: p for p in self.status()["tables"][0]["partitions"]}

    def tiers(self):
        return {period: p["tier"] for period, p in self.partitions().items()}

    # The servers

    def connect(self, user="app"):
        return self.stack.enter_context(closing(self.primary.connect(self.database, user)))

    def sql(self, statement, parameters=None, user="app"):
        with self.primary.connect(self.database, user) as connection:
            return _results(connection.execute(statement, parameters))

    def value(self, statement, user="app"):
        return self.sql(statement, user=user)[0][0]

    def admin(self, statement):
        return self.sql(statement, user="postgres")

    def on_archive(self, statement, name="cold"):
        server, database = self.archives[name]
        with server.connect(database) as connection:
            return _results(connection.execute(statement))

    def stored(self, partition="history_y2018m01"):
        """The name, on its archive, of the table behind a foreign partition."""
        return self.value(
            "SELECT string_agg(quote_ident(option_value), '.' ORDER BY option_name)"
            " FROM pg_foreign_table, pg_options_to_table(ftoptions)"
            f" WHERE ftrelid = '{partition}'::regclass AND option_name ~ '_name'"
        )

    def on_stored(self, statement, partition="history_y2018m01", name="cold"):
        """On the archive: {} is the table behind a partition, whose columns go by the parent's names."""
        columns = self.sql(f"""SELECT attname, option_value FROM pg_attribute, pg_options_to_table(attfdwoptions)
                               WHERE attrelid = '{partition}'::regclass""")
        for column, stored in columns:
            statement = re.sub(rf"\b{column}\b", stored, statement)
        return self.on_archive(statement.format(self.stored(partition)), name)

    def rows(self, table="history"):
        return sorted(row for (row,) in self.sql(f"SELECT ROW(t.*)::text FROM {table} AS t"))

    def dump(self, *options):
        dump = self.primary.run(
            "pg_dump", "--schema-only", *options, self.primary.dsn(self.database)
        )
        return [line for line in dump.splitlines() if not line.startswith("\\")]

    def history(
        self, months=("2018-01", "2018-02"), series=3, step=3600, table="history", key=False
    ):
        with self.primary.connect(self.database, "app") as connection:
            history.create(connection, list(months), table)
            if key:
                connection.execute(f"DROP INDEX {table}_itemid_clock_idx")
                connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (itemid, clock, ns)")
            for month in months:
                history.fill(connection, month, series, step, table)

    def archived(self, layout="rows", **options):
        """The usual start: January on the archive. Returns the rows."""
        self.history(**options)
        self.configure(layout=layout)
        self.init(*(["--move-keys"] if options.get("key") else []))
        before = self.rows()
        self.run("move", "2018-01")
        return before

    def leftovers(self):
        """Whatever unfinished work has left on any server."""
        found = self.admin(
            """SELECT relname::text FROM pg_class
               WHERE relnamespace = 'archiver'::regnamespace AND relname ~ '^(new|old|empty)_'
               UNION ALL SELECT tgname FROM pg_trigger WHERE tgname ~ '^archiver_(log|read_only)'
               UNION ALL SELECT conname FROM pg_constraint WHERE conname ~ '^archiver_bounds'
               UNION ALL SELECT 'log entry' FROM archiver.log
               UNION ALL SELECT 'attempt' FROM archiver.attempts
               UNION ALL SELECT 'conversion' FROM archiver.conversions"""
        )
        namespace = self.value("SELECT namespace FROM archiver.installation", "postgres")
        for archive in self.archives:
            ours = self.admin(f"SELECT name FROM archiver.copies WHERE archive = '{archive}'")
            everything = self.on_archive(
                f"""SELECT relname::text FROM pg_class
                    WHERE relnamespace = '{namespace}'::regnamespace AND relkind IN ('r', 'v')
                      AND relname NOT IN ('log', 'granted', 'contents', 'installation', 'columns', 'writes', 'requests', 'link', 'writers',
                                          'touched', 'referrers', 'reference_requests')
                    UNION SELECT proname FROM pg_proc
                    WHERE pronamespace = '{namespace}'::regnamespace AND proname ~ '_[0-9a-f]{{10}}_'
                    UNION SELECT tgname FROM pg_trigger WHERE tgname ~ '^archiver_log_[0-9a-f]+$'
                    UNION SELECT tag FROM {namespace}.log UNION SELECT tag FROM {namespace}.writes
                    UNION SELECT name FROM {namespace}.contents""",
                archive,
            )
            found += [
                row
                for row in everything
                if row[0].endswith("_spool") or not any(row[0].startswith(n) for (n,) in ours)
            ]
        return found


def _results(cursor):
    while cursor.nextset():
        pass
    return cursor.fetchall() if cursor.description else cursor.rowcount
