"""Handing packets to agents, and judging what comes back. `job/loop.py` is the place to start reading."""
