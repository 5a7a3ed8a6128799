"""The parts of `init`: privileges, the link, and moving keys."""
