-- The condition sees the exported rows as it would see the table's own.
DELETE FROM {inbox} WHERE ctid = ANY (ARRAY(
    SELECT archiver_place FROM (SELECT ctid AS archiver_place, {columns} FROM {inbox}) AS {alias}
    WHERE (
        {condition}
    )))
