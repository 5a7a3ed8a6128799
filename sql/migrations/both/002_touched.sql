-- The hours in which a table has been written to since they were rolled up. With the transaction in
-- the key, each notes an hour once and none ever waits for another.
CREATE TABLE {schema}.touched (
    relation oid,
    hour integer,  -- since 1970
    transaction xid8,
    PRIMARY KEY (relation, hour, transaction)
)
