"""Move then restore gives back the same rows and the same schema, whatever they are."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from psycopg import sql

from tests.support.site import FEBRUARY, JANUARY, open_site

TYPES = """
    CREATE TYPE mood AS ENUM ('', 'sad', 'it''s ok');
    CREATE DOMAIN positive AS numeric(8, 3) CHECK (VALUE > 0);
    CREATE TYPE pair AS (m mood, p positive);
"""
TOASTED = "".join(f"{n * n * 7919:x}" for n in range(3000))
VALUES = {
    "float8": ["NaN", "-0", "0", "Infinity", "0.00001234", "5e-324", "1.7976931348623157e308"],
    "real": ["NaN", "-0", "0.1"],
    "numeric": ["NaN", "1.0", "1.00", "-1.5", "1.5", "1e-40"],
    "bigint": ["-9223372036854775808", "0", "9223372036854775807"],
    "text": ["", " ", "NULL", '(a,"b")\\', "é\n\t", "toasted"],
    'varchar(9) COLLATE "POSIX"': ["a", "a ", "{}"],
    "char(3)": ["a", ""],
    "json": ['{"a": 1,  "a":2}', "null"],
    "jsonb": ['{"a": [1.0, 1.00]}', "null"],
    "bytea": ["\\x", "\\x00ff5c"],
    "integer[]": ["{}", "{NULL}", "{{1,2},{3,4}}", "[0:1]={1,2}"],
    "mood": ["", "it's ok"],
    "mood[]": ["{sad,NULL}"],
    "positive": ["1", "2.5"],
    "pair": ["(,)", "(sad,1)"],
    "timestamptz": ["infinity", "0044-03-15 12:00+00 BC", "2018-03-25 03:00:00.000001+03"],
    "interval": ["1 mon", "30 days", "-1 day +2 s"],
    "boolean": ["t", "f"],
    "uuid": ["00000000-0000-0000-0000-000000000001"],
    "point": ["(0.1,-0)"],
    "money": ["12.34"],
    "int4range": ["empty", "[1,5)"],
}
NAMES = [
    "select",
    "A b",
    'q"uote',
    "100%s",
    "{x}",
    "new",
    "old",
    "t",
    "b",
    "c",
    "n",
    "é" * 31,
    "$$",
    "rows",
    "image",
    "a.b",
]


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=3, max_size=7, unique=True))
    columns = {name: draw(st.sampled_from(list(VALUES))) for name in names[1:]}
    row = st.tuples(
        st.integers(JANUARY, JANUARY + 2),
        *(st.sampled_from([None, *VALUES[kind]]) for kind in columns.values()),
    )
    return names[0], columns, draw(st.lists(row, min_size=2, max_size=20))


@pytest.mark.parametrize("layout", [pytest.param("rows", marks=pytest.mark.thorough), "columnar"])
@settings(max_examples=7, phases=[Phase.generate])
@given(table=tables())
def test_any_columns_and_values(servers, layout, table):
    key, columns, rows = table

    def q(name):
        return sql.Identifier(name).as_string()

    def insert(into, some):
        values = ", ".join(
            f"({', '.join(sql.quote(TOASTED if v == 'toasted' else v) for v in row)})"
            for row in some
        )
        site.sql(f"INSERT INTO {into} VALUES {values}")

    with open_site(servers.primary, servers.archive) as site:
        definitions = ", ".join(f"{q(name)} {kind}" for name, kind in columns.items())
        site.sql(f"""{TYPES}
            CREATE TABLE history ({q(key)} int, {definitions}) PARTITION BY RANGE ({q(key)});
            CREATE TABLE shadow (LIKE history);
            CREATE TABLE "p ;'" PARTITION OF history FOR VALUES FROM ({JANUARY}) TO ({FEBRUARY})""")
        series = [name for name, kind in columns.items() if kind not in ("json", "point", "text")][
            :1
        ]
        site.configure(order_by=[*series, key], layout=layout)
        site.init()
        schema = site.dump("--schema=public")
        insert("history", rows)
        site.run("move", "2018-01")
        insert("history", rows[:3])
        insert("shadow", rows + rows[:3])
        for name in ("history", "shadow"):
            site.sql(f"DELETE FROM {name} WHERE {q(key)} = {JANUARY + 1}")
        assert site.rows() == site.rows("shadow")
        site.run("restore", "2018-01")
        assert site.rows() == site.rows("shadow")
        assert site.dump("--schema=public") == schema


def test_everything_that_a_partition_can_have(site, layout):
    site.history()
    site.sql("""
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        ALTER TABLE history ADD note text DEFAULT 'x', ADD CHECK (ns >= 0);
        CREATE TRIGGER inherited BEFORE INSERT ON history FOR EACH ROW EXECUTE FUNCTION f();
        CREATE TRIGGER own BEFORE INSERT ON history_y2018m01 FOR EACH ROW EXECUTE FUNCTION f();
        ALTER TABLE history_y2018m01 DISABLE TRIGGER own, DISABLE TRIGGER inherited,
            ADD CONSTRAINT own_key PRIMARY KEY (itemid, clock, ns) WITH (fillfactor = 70),
            ADD CONSTRAINT small CHECK (value < 1e9) NOT VALID,
            SET (fillfactor = 90, toast.autovacuum_enabled = false),
            ALTER note SET STORAGE EXTERNAL, ALTER note SET COMPRESSION pglz,
            ALTER note SET DEFAULT 'y', ALTER ns SET STATISTICS 7, ALTER ns SET (n_distinct = -1);
        ALTER TABLE history_y2018m01 REPLICA IDENTITY USING INDEX own_key, CLUSTER ON own_key;
        CREATE INDEX "Odd one" ON history_y2018m01 (lower(note) DESC) INCLUDE (ns) WHERE value > 1;
        COMMENT ON TABLE history_y2018m01 IS 'it''s $$ january';
        COMMENT ON COLUMN history_y2018m01.ns IS 'c'; COMMENT ON INDEX "Odd one" IS 'i';
        COMMENT ON CONSTRAINT small ON history_y2018m01 IS 'k';
        COMMENT ON TRIGGER own ON history_y2018m01 IS 't';
        GRANT SELECT, UPDATE (value) ON history_y2018m01 TO visitor WITH GRANT OPTION;
        GRANT INSERT ON history_y2018m01 TO PUBLIC; REVOKE TRUNCATE ON history_y2018m01 FROM app""")
    site.configure(layout=layout)
    site.init()
    before = site.dump("--schema=public"), site.rows()
    for command in ("compact", "move", "compact", "restore"):
        site.run(command, "2018-01")
    assert (site.dump("--schema=public"), site.rows()) == before
