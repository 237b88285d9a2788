"""A project whose remote is on a forge. Its packets run in worktrees, and with no sandbox, since agents leave notes."""

import json

import pytest

from tests.harness import scripts

# It keeps its prompt beside the repository, and adds its packet's id to a file.
AGENT = 'cat > "$PROMPTS/$CHARTER_PACKET_ID"; echo "$CHARTER_PACKET_ID" >> work.txt'


class Project:
    def __init__(self, repo, site, monkeypatch, **forge):
        self.repo, self.site, self.prompts = repo, site, repo.path.parent / "prompts"
        self.prompts.mkdir()
        monkeypatch.setenv("PROMPTS", str(self.prompts))
        keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in (site.settings | forge).items())
        repo.commit({"charter.toml": f'[sandbox]\nmode = "off"\n[forge]\n{keys}'})
        repo.git("remote", "add", "origin", site.remote_url)
        repo.git("push", "-q", "origin", "main")
        site.wait_for_branch("main")

    def add(self, instruction="Add a greeting", test_command="test -s work.txt", **fields):
        return self.repo.add(instruction, expected_output={"type": "pr"}, test_command=test_command, **fields)

    def run(self, command=AGENT, **options):
        return scripts.run(self.repo, command, **options)

    def opened(self, **fields):
        """A packet whose pull request is number 1."""
        packet = self.add(**fields)
        assert self.run().warnings == []
        self.branch = self.repo.packet(packet).published_branch
        return packet

    def state(self, packet):
        pull_request = self.repo.packet(packet).pull_request
        return pull_request and pull_request.state

    def prompt(self, packet):
        return (self.prompts / packet).read_text()

    def fetch(self, branch):
        self.repo.git("fetch", "-q", "origin", branch)
        return self.repo.git("rev-parse", "FETCH_HEAD")

    def file_on(self, branch, path="work.txt"):
        return self.repo.git("show", f"{self.fetch(branch)}:{path}")

    def commit_on(self, branch, files):
        """A person's commit on top of a branch of the remote. It is not pushed yet."""
        self.repo.git("switch", "-q", "--detach", self.fetch(branch))
        self.repo.commit(files)
        commit = self.repo.git("rev-parse", "HEAD")
        self.repo.git("switch", "-q", "main")
        return commit

    def push(self, branch, files):
        commit = self.commit_on(branch, files)
        self.repo.git("push", "-q", "origin", f"{commit}:refs/heads/{branch}")
        return commit

    def has(self, branch, commit):
        return commit in self.repo.git("rev-list", self.fetch(branch)).split()


class Crash(BaseException):
    """Nothing in Charter catches it."""


def crash_after(monkeypatch, owner, name):
    """Patches a method to do its work, and then to end the run before that is recorded."""
    real = getattr(owner, name)

    def crashing(*args):
        real(*args)
        raise Crash

    monkeypatch.setattr(owner, name, crashing)
    return pytest.raises(Crash)
