"""Taking periods out of a catch-all or the default partition, and giving them back."""
