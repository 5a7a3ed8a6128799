"""Row triggers that act differently on a partition than on the plain table."""

from tests.support.refusals import assert_refused

CONVERT = ("partition", "history", "--key", "At")
FUNCTION = """CREATE OR REPLACE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
              AS $$ BEGIN {}; RETURN NEW; END $$"""


def test_one_that_sets_the_time_needs_a_default_and_one_that_reads_the_name_is_named(site):
    site.sql('CREATE TABLE history ("At" timestamptz, origin text)')
    site.sql(FUNCTION.format("""IF NEW."At" = 'epoch' THEN NEW.origin := NEW."At"; END IF"""))
    site.sql("CREATE TRIGGER stamp BEFORE INSERT ON history FOR EACH ROW EXECUTE FUNCTION stamp()")
    site.init()
    assert "stamp" not in site.run(*CONVERT, "--dry-run").err

    site.sql(FUNCTION.format('NEW.origin := TG_TABLE_NAME; IF true THEN NEW."At" = now(); END IF'))
    assert_refused(site, *CONVERT, saying="trigger stamp sets At")
    site.sql('ALTER TABLE history ALTER "At" SET DEFAULT now()')
    assert "trigger stamp will find a partition in TG_TABLE_NAME" in site.run(*CONVERT).err
    assert site.value("INSERT INTO history DEFAULT VALUES RETURNING origin") != "history"
