SELECT *, div(sum({width}) OVER (PARTITION BY {batch} ORDER BY {time}
                                 ROWS UNBOUNDED PRECEDING), {part_bytes})::integer AS archiver_part
FROM ({ordered}) AS ordered
ORDER BY {batch}, archiver_part, {time}
