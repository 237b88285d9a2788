"""Who is at the keyboard. All of it is self-declared."""

import os
import pwd
import subprocess
from contextlib import suppress
from pathlib import Path

from charter.events.envelope import Person


def who_is_typing(root: Path) -> Person:
    email = user = None
    with suppress(OSError):
        found = subprocess.run(["git", "-C", root, "config", "user.email"], capture_output=True, check=False)
        email = found.stdout.decode(errors="replace").strip() or None
    with suppress(KeyError):
        user = pwd.getpwuid(os.getuid()).pw_name
    return Person(email=email, user=user, host=os.uname().nodename)
