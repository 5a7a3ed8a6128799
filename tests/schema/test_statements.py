"""Statements that would silently come to mean something else."""

from tests.support.refusals import assert_refused

PRUNE = """CREATE OR REPLACE PROCEDURE prune() LANGUAGE plpgsql AS $$ BEGIN
           DELETE FROM history_other WHERE ctid = '(0,1)';
           DELETE FROM history WHERE {0} IN (SELECT {1} FROM history LIMIT 10); END $$"""


def test_partition_refuses_a_delete_by_ctid(site):
    site.sql("CREATE TABLE history (clock int)")
    site.sql(PRUNE.format("ctid", "ctid"))
    site.init()
    command = ["partition", "history", "--key", "clock"]
    assert_refused(site, *command, saying="prune() changes its rows by ctid")
    site.sql(PRUNE.format("(tableoid, ctid)", "tableoid, ctid"))
    site.run(*command, "--dry-run")


def test_move_refuses_a_view_that_samples(site):
    site.history()
    site.init()
    site.sql("CREATE VIEW some_rows AS SELECT * FROM history AS h TABLESAMPLE SYSTEM (1)")
    assert_refused(site, "move", "2018-01", saying="some_rows uses TABLESAMPLE")
    site.sql("CREATE OR REPLACE VIEW some_rows AS SELECT * FROM history WHERE random() < 0.01")
    site.run("move", "2018-01", "--dry-run")


def test_keys_stay_on_a_parent_whose_upserts_need_them(site):
    site.history(key=True)
    site.init()
    site.sql("""CREATE PROCEDURE upsert() LANGUAGE sql AS
        'INSERT INTO history VALUES (1, 1, 1, 1) ON CONFLICT (itemid, clock, ns) DO NOTHING'""")
    assert_refused(site, "init", "--move-keys", saying="upsert() names a key in ON CONFLICT")
