"""A class for each thing that can be done to a table; the planner and the runner."""
