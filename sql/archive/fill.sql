UPDATE archiver.columns
SET initial = CASE WHEN num_nulls({value}) = 1 THEN 'null' ELSE to_jsonb(format('%s', {value})) END
WHERE parent = {parent}::regclass AND name = {name} AND initial IS NULL
