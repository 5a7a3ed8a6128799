"""Reading the servers into frozen dataclasses. Nothing here changes anything."""
