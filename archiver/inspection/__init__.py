"""The parts of `inspect`. They only read, and need nothing that `init` installs."""
