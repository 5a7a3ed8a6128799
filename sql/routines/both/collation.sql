-- A fingerprint of how a collation orders, folds and classifies text. Its name proves nothing: the
-- same one sorts otherwise under another C library or other ICU rules.
CREATE OR REPLACE FUNCTION {schema}.collation_behaviour(name regcollation) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp {text_settings} AS $$
DECLARE
    last integer := CASE WHEN current_setting('server_encoding') = 'UTF8' THEN 12543 ELSE 126 END;
    cache text := 'archiver.collation_' || name::oid;  -- for the rest of the transaction
    behaviour text := nullif(current_setting(cache, true), '');
    it jsonb := (SELECT to_jsonb(c) FROM pg_collation c WHERE oid = name);
BEGIN
    IF behaviour IS NOT NULL OR name IS NULL THEN
        RETURN behaviour;
    END IF;
    EXECUTE format($q$
        WITH letters (letter) AS (
            SELECT chr(n) FROM generate_series(32, $1) AS n
            -- Latin, Greek, Cyrillic and kana, without letters that recent versions of Unicode changed.
            WHERE n <= 126 OR n BETWEEN 192 AND 382 AND n <> 223 OR n BETWEEN 945 AND 969
               OR n BETWEEN 1040 AND 1103 OR n BETWEEN 12450 AND 12470
        ), samples (sample) AS (
            SELECT letter FROM letters
            UNION SELECT 'a' || letter || 'b' FROM letters
            UNION SELECT a || b FROM string_to_table('acdeghlnsyzA 19_-', NULL) AS a,
                                     string_to_table('acdeghlnsyzA 19_-', NULL) AS b
        )
        SELECT md5(string_agg(concat(sample, upper(it), lower(it), %2$s, tied), ''
                              ORDER BY it, sample COLLATE "C"))
        FROM (SELECT sample, sample COLLATE %1$s AS it,
                     count(*) OVER (PARTITION BY sample COLLATE %1$s) AS tied
              FROM samples) AS collated$q$,
        name, CASE WHEN (it -> 'collisdeterministic')::boolean THEN 'it ~ ''^\w+$''' ELSE 'NULL' END)
    INTO behaviour USING last;
    -- ICU rules can reorder letters that the samples lack.
    RETURN set_config(cache, concat(behaviour, it ->> 'collicurules', (
        SELECT to_jsonb(d) ->> 'daticurules' FROM pg_database d
        WHERE datname = current_database() AND it ->> 'collprovider' = 'd')), true);
END
$$
