"""Handing packets to agents, and judging what comes back.

A run (`dispatch`) gives each packet a `job`. An `attempt` runs the agent in a `workspace`, `verification` reaches the
verdict, and `landing` moves the target. `recovery` finishes what a dead run left.
"""
