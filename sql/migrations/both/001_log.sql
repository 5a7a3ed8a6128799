-- Row changes, as +1 and -1 of a row's text. Text survives any migration of the table that it
-- came from. An entry is tagged with the attempt that will replay it or, on an archive, with the
-- archived table whose writes it records.
CREATE TABLE {schema}.log (
    tag text NOT NULL,
    sign smallint NOT NULL,
    image text COLLATE "C" NOT NULL,
    place tid,
    at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON {schema}.log (tag);

-- Arguments: the tag and, optionally, the only login whose changes are to be logged.
CREATE FUNCTION {schema}.log_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = {schema}, pg_temp
SET TimeZone = 'UTC' SET DateStyle = 'ISO, MDY' SET IntervalStyle = 'postgres'
SET extra_float_digits = 3 SET bytea_output = 'hex' SET lc_monetary = 'C'
AS $$
DECLARE
    old_place tid;
    new_place tid;
BEGIN
    IF TG_NARGS = 1 OR session_user = TG_ARGV[1] THEN
        -- record_out, because the table's owner can redefine a cast to text.
        IF TG_OP <> 'INSERT' THEN
            IF TG_WHEN = 'AFTER' THEN old_place := OLD.ctid; END IF;
            INSERT INTO log VALUES (TG_ARGV[0], -1, textin(record_out(OLD)), old_place);
        END IF;
        IF TG_OP <> 'DELETE' THEN
            IF TG_WHEN = 'AFTER' THEN new_place := NEW.ctid; END IF;
            INSERT INTO log VALUES (TG_ARGV[0], 1, textin(record_out(NEW)), new_place);
        END IF;
    END IF;
    IF TG_OP = 'DELETE' THEN RETURN OLD; END IF;
    RETURN NEW;
END
$$;
REVOKE ALL ON FUNCTION {schema}.log_change() FROM PUBLIC
