"""What every refusal has in common."""


def assert_refused(site, *arguments, code=1, saying):
    before = site.dump(), site.rows()
    result = site.run(*arguments, code=code)
    assert result.err.count("error:") == 1
    assert saying in result.err
    assert "copying" not in result.err
    assert site.primary.password not in result.text
    assert (site.dump(), site.rows()) == before
    return result
