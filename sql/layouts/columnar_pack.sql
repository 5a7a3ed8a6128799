-- Times are stored as what is left after a prediction, first + i * step. For a series that is
-- sampled regularly that is all zeros, and after a gap it is another constant.
SELECT {batch}, archiver_rows, archiver_first, archiver_step,
       ARRAY(SELECT {each} - generate_series(
                 archiver_first, archiver_first + (archiver_rows - 1) * archiver_step, archiver_step))
       {names}
FROM (
    SELECT *, {first} AS archiver_first,
           CASE WHEN archiver_rows < 64 THEN 1 ELSE greatest(1, least(
               -- The median of some gaps, but never so long that the prediction could overflow.
               (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY {next} - {this})
                FROM generate_series(1, archiver_rows - 1, archiver_rows / 63) AS archiver_i),
               ({last} - {first}) * 2 / archiver_rows))
           END::{ticks} AS archiver_step
    FROM (SELECT *, cardinality({time}) AS archiver_rows FROM ({batches}) AS batches) AS counted
    OFFSET 0
) AS predicted
