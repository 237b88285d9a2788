"""A script that runs one command and adopts its orphans, so that all it started can be found and ended.

Usage: supervisor.py MARK LEDGER INBOX REQUEST STATUS_FD PROGRAM ARGS...

It writes the exit code to STATUS_FD, and exits with the last descendant. The first four words are only there for its
descendants to read, in `location.py`.
"""

import os
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36


def supervise(status_fd: int, argv: list[str]) -> None:
    os.set_inheritable(status_fd, False)
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ignored = (signal.SIGTERM, signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ)
    for number in ignored:
        signal.signal(number, signal.SIG_IGN)
    try:
        child = os.posix_spawnp(argv[0], argv, os.environ, setpgroup=0, setsigdef=ignored)
    except OSError as error:
        os.write(2, os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        os.write(status_fd, b"unstarted")
        return
    while True:
        try:
            pid, status = os.wait()
            if pid == child:
                code = os.waitstatus_to_exitcode(status)
                os.write(status_fd, b"%d" % (code if code >= 0 else 128 - code))
        except BrokenPipeError:  # the run is dead, and the next one finds the rest through this process
            pass
        except ChildProcessError:
            return


if __name__ == "__main__":
    supervise(int(sys.argv[5]), sys.argv[6:])
    os._exit(0)
