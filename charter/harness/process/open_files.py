"""Room for many jobs under the limit on open files, which is 256 on macOS."""

import resource
from contextlib import suppress

FOR_THE_RUN = 128
FOR_EACH_JOB = 32  # its pipes, captures and locks, and those of a git process


def make_room_for(jobs: int) -> None:
    """Only as far as needed, since agents and checks inherit the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = FOR_THE_RUN + jobs * FOR_EACH_JOB
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):  # macOS has a lower limit of its own, beyond the hard one
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
