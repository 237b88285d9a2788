"""Bringing in other tools' tasks. Each format has a reader, and `importing` turns what it read into packets."""
