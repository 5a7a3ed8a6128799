"""The findings of `check`, a file for each subject."""
