DELETE FROM ONLY {table}
WHERE ctid = ANY (ARRAY(SELECT place FROM pg_temp.archiver_doomed WHERE relation = {name}::regclass))
