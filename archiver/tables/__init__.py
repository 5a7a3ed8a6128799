"""A configured table and its partitions, put together from the catalog and the journal."""
