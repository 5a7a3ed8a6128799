-- Three months of readings from 20 sensors, to have something to move.
CREATE ROLE sensors;
GRANT CREATE ON SCHEMA public TO sensors;
SET ROLE sensors;

CREATE TABLE readings (sensor integer NOT NULL, taken_at timestamptz NOT NULL, value float8)
PARTITION BY RANGE (taken_at);
CREATE INDEX ON readings (sensor, taken_at);
CREATE TABLE readings_y2018m01 PARTITION OF readings FOR VALUES FROM ('2018-01-01Z') TO ('2018-02-01Z');
CREATE TABLE readings_y2018m02 PARTITION OF readings FOR VALUES FROM ('2018-02-01Z') TO ('2018-03-01Z');
CREATE TABLE readings_y2018m03 PARTITION OF readings FOR VALUES FROM ('2018-03-01Z') TO ('2018-04-01Z');
-- Nothing was measured since. `archiver run` makes the partitions from this month on.
CREATE TABLE readings_quiet_years PARTITION OF readings
FOR VALUES FROM ('2018-04-01Z') TO (date_trunc('month', now(), 'UTC'));

INSERT INTO readings
SELECT sensor, at, round((20 + 5 * sin(extract(epoch FROM at) / 13751 + sensor))::numeric, 1)
FROM generate_series(timestamptz '2018-01-01Z', '2018-03-31 23:55Z', '5 minutes') AS at,
     generate_series(1, 20) AS sensor
ORDER BY at;
ANALYZE readings;
