"""Handing packets to agents, and judging what comes back. `job.py` is the place to start reading."""
