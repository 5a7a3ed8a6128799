"""`partition`: turning a plain table into a partitioned one while it is in use."""
