"""How a partition is stored."""
