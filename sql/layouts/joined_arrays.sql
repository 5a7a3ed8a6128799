CREATE OR REPLACE AGGREGATE pg_temp.archiver_joined (anycompatiblearray) (
    SFUNC = array_cat, STYPE = anycompatiblearray
)
