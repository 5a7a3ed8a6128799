"""A dry run refuses what the real one refuses, and a rehearsal leaves nothing."""

from contextlib import closing

from archiver.db import PRIMARY, Session


def test_a_key_on_the_parent_is_refused_alike(site):
    site.history(months=["2018-01"], key=True)
    site.configure(archive_after="1 year", premake=0)
    site.init()
    dry, real = site.run("run", "--dry-run", code=1), site.run("run", code=1)
    assert "would move" not in dry.out
    assert "--move-keys" in dry.err
    assert dry.err[dry.err.index("error:") :] == real.err[real.err.index("error:") :]


def test_a_nested_rehearsal_is_not_committed(site):
    site.sql("CREATE TABLE notes (note text)")
    with closing(Session(PRIMARY, site.primary.dsn(site.database))) as session:
        with session.transaction():
            session.execute("INSERT INTO public.notes VALUES ('kept')")
            with session.transaction(rollback=True):
                session.execute("INSERT INTO public.notes VALUES ('rehearsed')")
        with session.transaction(rollback=True), session.transaction():
            session.execute("INSERT INTO public.notes VALUES ('inside a rehearsal')")
    assert site.sql("TABLE notes") == [("kept",)]
