import pytest
from dateutil.relativedelta import relativedelta

from archiver import config, config_file
from archiver.errors import ConfigError

CLEAN = """[primary]
dsn = "postgresql://archiver@db1/zabbix"

[archives.cold]
dsn = "postgresql://archiver@db2/archive"

[tables."public.history"]
archive_after = "3 months"
"""


@pytest.fixture
def load(tmp_path):
    def loader(content):
        path = tmp_path / "archiver.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return config_file.load(path)

    return loader


def test_the_defaults_delete_nothing(load):
    table = load(CLEAN).tables["public.history"]
    assert table.archive_after == relativedelta(months=3)
    assert (table.drop_after, table.thins, table.premake) == (None, False, 3)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        *(
            CLEAN.replace("3 months", text)
            for text in ("3 Months", " 3MONTHS ", "3\u00a0mons", "1 month, 2 months")
        ),
        CLEAN + 'drop_after = "Never"',
        CLEAN + 'premake = "3"',
    ],
)
def test_files_as_people_save_them(load, content):
    assert load(content) == load(CLEAN)


def test_words_and_units(load):
    keys = (
        'interval = "Week"\ntimezone = "europe/helsinki"\nrate_limit = "20 MB/s"\norder_by = "a, b"'
    )
    table = load(CLEAN + keys).tables["public.history"]
    assert (table.interval, table.timezone.key) == ("week", "Europe/Helsinki")
    assert (table.rate_limit, table.order_by) == (20_000_000, ("a", "b"))


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        (
            CLEAN + "premak = 2",
            r'\[tables."public.history"\] unknown key premak\n.*did you mean premake',
        ),
        (CLEAN.replace("[primary]", "[primery]"), "did you mean primary"),
        (CLEAN.replace("dsn", "dns", 1), "did you mean dsn"),
        (CLEAN.replace('"public.history"', "public.history"), "quote a name"),
        (CLEAN.replace("[archives.cold]", "[archives]"), "not a section"),
        ("", "primary is missing"),
        (CLEAN + 'drop_after = "60 days"', "drop_after is shorter than archive_after"),
        (CLEAN + 'cluster_after = "1 year"', "archive_after is shorter than cluster_after"),
        (
            CLEAN.replace('archive_after = "3 months"', 'drop_after = "3 ms"'),
            "drop_after is under a day",
        ),
        (CLEAN.replace('"3 months"', "3"), "text in quotes"),
        *(
            (CLEAN.replace("3 months", text), "not a duration")
            for text in ("3m", "-3 months", "1.5 years", "1,000 days")
        ),
        (CLEAN.replace("3 months", "9999 years"), "limit of 500 years"),
        (CLEAN + "premake = -1", "premake"),
        (CLEAN + "premake = true", "premake"),
        (CLEAN + 'layout = "colums"', "'rows' or 'columnar'"),
        (CLEAN + 'timezone = "Mars"', "not a time zone"),
        (CLEAN + 'archive = "warm"', "'warm' is not configured"),
        (CLEAN + '[archives.warm]\ndsn = ""', "several archives"),
        (CLEAN + 'archive_after = "1 day"', "not valid TOML"),
        (CLEAN.replace("dsn =", "dsn\u00a0="), "line 2.*\n.*NO-BREAK SPACE"),
        (CLEAN.replace('"3 months"', "\u201c3 months\u201d"), "LEFT DOUBLE QUOTATION MARK"),
        (CLEAN.replace("\n", "\r"), "lines end in CR alone"),
        (CLEAN.replace("zabbix", r"zabbix\u0000_staging"), "NUL character"),
        (CLEAN.replace("history", r"history\u0000_old"), "NUL character"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        pytest.param(CLEAN + "#" * 2**20, "limit of 1 MiB", id="huge"),
    ],
)
def test_mistakes_are_named(load, content, saying):
    with pytest.raises(ConfigError, match=saying):
        load(content)


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://u:s3cret@x@db/d",
        "postgresql://u:s3cret/x@db/d",
        "postgresql://u:s3cret%zz@db",
        "password=a s3cret",
    ],
)
def test_a_malformed_dsn_does_not_leak_its_password(load, dsn):
    with pytest.raises(ConfigError, match="not a libpq connection string") as caught:
        load(CLEAN.replace("postgresql://archiver@db1/zabbix", dsn))
    assert "s3cret" not in str(caught.value)


def test_where_the_file_is_looked_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("archiver", "env", "named"):
        (tmp_path / f"{name}.toml").write_text(f'[primary]\ndsn = "dbname={name}"')
    monkeypatch.delenv("ARCHIVER_CONFIG", raising=False)
    assert config_file.load().primary.dsn == "dbname=archiver"
    monkeypatch.setenv("ARCHIVER_CONFIG", "env.toml")
    assert config_file.load().primary.dsn == "dbname=env"
    assert config_file.load(tmp_path / "named.toml").primary.dsn == "dbname=named"
    with pytest.raises(ConfigError, match="cannot read"):
        config_file.load(tmp_path / "absent.toml")


def test_a_no_break_space_in_a_dsn_is_named_and_leaks_nothing():
    with pytest.raises(ValueError, match="no-break space") as refused:
        config.check_dsn("host=db1\N{NO-BREAK SPACE}password=hunter2")
    assert "hunter2" not in str(refused.value)
    assert config.check_dsn("host=db1 dbname=mätare password=åsa=1")
