"""Options and rendering. Each module here that defines `command` is a command of its name."""
