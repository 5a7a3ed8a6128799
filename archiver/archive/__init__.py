"""Archived tables: their layouts, the link that leads to them, their proof and their sizes."""
