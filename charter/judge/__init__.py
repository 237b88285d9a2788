"""Says what the checks show about a change from one tree to another. Start at `judging.judge`."""
