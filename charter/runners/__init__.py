"""Runners: the programs that Charter hands prompts to."""
