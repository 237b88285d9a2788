"""Tells a change's source from its tests, their data and settings, and the scripts that run them.

Nothing here touches git, the disk or a process. Start at `splitting.split`.
"""
