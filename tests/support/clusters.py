"""Servers of a test's own, and copies of them."""

from contextlib import ExitStack, closing, contextmanager

from archiver.sandbox import programs
from archiver.sandbox.pair import running, scratch_folder
from archiver.sandbox.server import Server
from tests.support.proxy import Network
from tests.support.site import eventually, open_site


class Clusters:
    def __init__(self, stack):
        self.stack = stack
        self.folder = programs.hand_over(stack.enter_context(scratch_folder()))

    def new(self, name, major=16, *options, **settings):
        server = Server(programs.postgresql(major), self.folder / name)
        return self.stack.enter_context(
            running(server, *options, shared_buffers="32MB", **settings)
        )

    def site(self, primary_major=16, archive_major=16):
        primary, archive = self.new("primary", primary_major), self.new("archive", archive_major)
        return self.stack.enter_context(open_site(primary, archive))

    def backup(self, server, name, *options):
        """A physical copy that is not running yet."""
        copy = Server(server.bin, self.folder / name, password=server.password)
        self.stack.callback(copy.stop)
        server.run(
            "pg_basebackup",
            "-D",
            copy.data,
            "--checkpoint=fast",
            "--no-sync",
            "-d",
            server.dsn(),
            *options,
        )
        return copy

    def elsewhere(self, server):
        """A network from which connections reach a server as if from another host."""
        with (server.data / "pg_hba.conf").open("a") as rules:
            rules.write("host all,replication all 127.0.0.2/32 scram-sha-256\n")
        server.run("pg_ctl", "reload", "--pgdata", server.data)
        return self.stack.enter_context(closing(Network(source="127.0.0.2")))

    def standby(self, server, name="standby"):
        standby = self.backup(server, name, "--write-recovery-conf")
        standby.start()
        with server.connect() as leader:
            eventually(
                lambda: (
                    leader.execute(
                        "SELECT FROM pg_stat_replication WHERE state = 'streaming'"
                    ).rowcount
                )
            )
        return standby


def point_at(site, server):
    """Make another server the site's primary."""
    site.primary = server
    site.settings["primary"]["dsn"] = server.dsn(site.database, "tool")


def link_to(site, port=None, **options):
    """Change the link by hand."""
    [(server,)] = site.admin("SELECT srvname FROM pg_foreign_server")
    for name, value in (options | ({"port": port} if port else {})).items():
        site.admin(f"ALTER SERVER {server} OPTIONS (SET {name} '{value}')")


@contextmanager
def open_clusters():
    with ExitStack() as stack:
        yield Clusters(stack)
