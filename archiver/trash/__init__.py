"""The trash: putting partitions in it, and bringing them back."""
