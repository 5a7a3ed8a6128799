-- Each batch from its packets. Only one whose times turn out to be out of order is sorted.
SELECT {batch}, sorted.*
FROM (
    SELECT *, {time} = ARRAY(SELECT unnest({time}) ORDER BY 1) AS archiver_in_order
    FROM (SELECT {batch}, {joined} FROM {packets} GROUP BY {batch} ORDER BY {batch}) AS joined
    OFFSET 0
) AS checked, LATERAL (
    SELECT {names} WHERE archiver_in_order
    UNION ALL
    SELECT * FROM (SELECT {gathered} FROM (SELECT {unnested} ORDER BY {time}) AS r OFFSET 0) AS anew
    WHERE NOT archiver_in_order
) AS sorted
