"""Each wrong call gets one clear message, and changes nothing."""

from tests.support.refusals import assert_refused


def test_periods(site):
    site.history(months=("2018-01", "2035-01"))
    assert_refused(site, "move", "2018-01", saying="archiver init")
    site.init()
    assert_refused(site, "move", "2017-01", saying="no partition lies wholly inside 2017-01")
    assert "only overlaps" in assert_refused(site, "move", "2018-01-15", saying="no partition").err
    assert_refused(site, "move", "2018..2035", saying="--force")
    assert_refused(site, "move", "2018-13", code=2, saying="is not a period")
    assert_refused(
        site, "move", "2018-01", "--to", "warm", code=2, saying="'warm' is not configured"
    )
    assert_refused(site, "move", "2018-01", "--table", "nope", code=2, saying="no table nope")
    site.run("move", "2035-01", "--force")
