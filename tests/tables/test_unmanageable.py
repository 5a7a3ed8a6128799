"""Tables that we cannot manage, or not as they are configured."""

from tests.support.refusals import assert_refused
from tests.support.site import FEBRUARY, JANUARY


def test_tables_that_cannot_be_managed(site):
    site.sql("CREATE TABLE history (clock int)")
    assert "not partitioned yet" in site.init().err
    assert_refused(site, "move", "2018-01", saying="archiver partition public.history")
    site.sql("DROP TABLE history; CREATE TABLE history (clock int) PARTITION BY HASH (clock)")
    assert_refused(site, "move", "2018-01", saying="not partitioned by range")
    site.sql(f"""DROP TABLE history; CREATE TABLE history (clock bigint) PARTITION BY RANGE (clock);
                 CREATE TABLE p PARTITION OF history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY})""")
    assert_refused(site, "move", "2018-01", code=2, saying="set epoch")
    site.configure(epoch="ms", drop_after="1 year")
    assert_refused(site, "run", code=2, saying="no plausible year")
    site.only("history", epoch="s")
    site.configure(order_by=["nope"])
    assert_refused(site, "move", "2018-01", code=2, saying="not a column")
    site.configure(archive_afer="1 month")
    assert_refused(site, "move", "2018-01", code=2, saying="did you mean archive_after?")
