"""Following a live table: capturing its writes, replaying them elsewhere, and cutting over."""
