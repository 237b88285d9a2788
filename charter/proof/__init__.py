"""Comparing runs test by test: which tests vanished, and which prove a change. Pure, like the rules."""
