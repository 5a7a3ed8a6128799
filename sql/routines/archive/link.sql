-- The archive's end of the link: who is connected, and whether they may write.

-- An address as we record it. A socket, and either loopback, are all this host.
CREATE OR REPLACE FUNCTION {schema}.recorded_address(address inet) RETURNS inet
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
RETURN coalesce(nullif(address, '::1'), '127.0.0.1');

CREATE OR REPLACE FUNCTION {schema}.may_write() RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, {schema}, pg_temp AS $$
DECLARE
    client inet := recorded_address(inet_client_addr());
BEGIN
    RETURN (SELECT coalesce(bool_or(client <<= address), true) FROM writers);
END
$$;

-- `server` tells this very database from every copy of it. A copy of the primary sets `from_copy`
-- before a statement that may write, and that holds for the rest of its transaction.
CREATE OR REPLACE VIEW {schema}.link AS
SELECT concat(extract(epoch FROM pg_postmaster_start_time()), '/', oid) AS server,
       {schema}.recorded_address(inet_client_addr()) AS address,
       {schema}.may_write() AS may_write,
       coalesce(current_setting('archiver.from_copy', true) = 'on', false) AS from_copy
FROM pg_database WHERE datname = current_database();
-- Only our role and the link's can enter the schema.
GRANT SELECT, UPDATE (from_copy) ON {schema}.link TO PUBLIC;
GRANT EXECUTE ON FUNCTION {schema}.recorded_address, {schema}.may_write TO PUBLIC;

CREATE OR REPLACE FUNCTION {schema}.note_copy() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('archiver.from_copy', 'on', true);
    RETURN new;
END
$$;
CREATE OR REPLACE TRIGGER note_copy INSTEAD OF UPDATE ON {schema}.link
FOR EACH ROW EXECUTE FUNCTION {schema}.note_copy();

-- The first trigger for each row that is written to an archived table, or to `requests`.
CREATE OR REPLACE FUNCTION {schema}.refuse_copy() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, {schema}, pg_temp AS $$
BEGIN
    IF current_setting('archiver.from_copy', true) = 'on' THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'this database is a copy of the primary, and cannot change its archived rows',
            HINT = 'If it has taken the primary''s place, run `archiver init --adopt`.';
    ELSIF starts_with(session_user, {namespace} || '_') AND NOT may_write() THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'this database is a copy of the primary, and cannot change its archived rows',
            DETAIL = format('It reaches the archive from %s, where neither the primary nor a standby is known.',
                            host(recorded_address(inet_client_addr()))),
            HINT = 'If it has taken the primary''s place, or the primary has moved, run `archiver init --adopt`.';
    END IF;
    RETURN coalesce(new, old);
END
$$;
REVOKE ALL ON FUNCTION {schema}.note_copy, {schema}.refuse_copy FROM PUBLIC;
CREATE OR REPLACE TRIGGER archiver_admit INSTEAD OF INSERT ON {schema}.requests
FOR EACH ROW EXECUTE FUNCTION {schema}.refuse_copy();

-- The primary's report of its link's address, and of the others from which it may come to write.
CREATE OR REPLACE PROCEDURE {schema}.register(own inet, others inet[], started_at timestamptz, afresh boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, {schema}, pg_temp AS $$
BEGIN
    UPDATE installation SET primary_started_at = started_at;
    DELETE FROM writers WHERE afresh OR NOT lasting;
    INSERT INTO writers VALUES (own, afresh) ON CONFLICT DO NOTHING;
    INSERT INTO writers SELECT recorded_address(other), false FROM unnest(others) AS other
    ON CONFLICT DO NOTHING;
END
$$;
REVOKE ALL ON PROCEDURE {schema}.register FROM PUBLIC
