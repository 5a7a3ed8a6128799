-- Read each range of pages once, and group it in memory. If that does spill, it writes no more
-- than the range holds.
SET LOCAL enable_seqscan = off;  -- for plain rows it is still the only way left
SET LOCAL enable_indexscan = off;
SET LOCAL enable_indexonlyscan = off;
SET LOCAL enable_bitmapscan = off;
SET LOCAL enable_sort = off;
SET LOCAL enable_memoize = off;
SET LOCAL enable_tidscan = on;
SET LOCAL enable_hashagg = on;
SET LOCAL hash_mem_multiplier = 4;
SET LOCAL max_parallel_workers_per_gather = 0
