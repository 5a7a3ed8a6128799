"""The DDL that makes and exchanges partitions, and what stands in its way."""
