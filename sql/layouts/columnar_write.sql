#variable_conflict use_column
BEGIN
    IF TG_OP <> 'INSERT' THEN
        {unpack};
        DELETE FROM {late} WHERE ctid = (
            SELECT t.ctid FROM {late} AS t
            WHERE {match} AND textin(record_out(t.*)) COLLATE "C" = textin(record_out(old)) LIMIT 1);
        IF NOT FOUND THEN
            RAISE serialization_failure USING
                MESSAGE = 'could not serialize access due to concurrent update';
        END IF;
        IF TG_OP = 'DELETE' THEN
            RETURN old;
        END IF;
    END IF;
    {guards}
    IF {skipping} THEN
        INSERT INTO {late} (<archiver writable>) VALUES (<archiver new>) ON CONFLICT DO NOTHING
        RETURNING * INTO new;
        IF NOT FOUND THEN
            RETURN NULL;
        END IF;
    ELSE
        INSERT INTO {late} (<archiver writable>) VALUES (<archiver new>) RETURNING * INTO new;
    END IF;
    RETURN new;
END
