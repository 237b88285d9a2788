"""A release with each kind of commit, between the tags v1 and v2. Shell commands are its agents."""

import shutil
from dataclasses import dataclass, replace

import charter
from tests.support import Repo

LINES = "".join(f"line {number}\n" for number in range(1, 31))
RULE = '[[approvals]]\npaths = ["payments/**"]\n'
PROMPT = "A sentence that only the prompt has."
OUTPUT = "a-word-that-only-the-output-has"


def edit(file, old, new):
    return f"sed -i.old 's/^{old}$/{new}/' {file} && rm {file}.old"


def work(repo, command, *, worktree=True, into=None, test="true", **fields):
    packet = repo.add(f"Change a file\n\n{PROMPT}", test_command=test, **fields)
    charter.run(repo.ledger, [packet], agent_command=f"echo {OUTPUT}; {command}", worktree=worktree, into=into)
    return packet


def commit(repo, message, files=None):
    repo.write(files or {})
    repo.git("add", "-A")
    repo.git("commit", "-q", "--allow-empty", "-m", message)
    return head(repo)


def head(repo):
    return repo.git("rev-parse", "HEAD")


def by_commit(audit):
    return {each.commit: each for each in audit.commits}


@dataclass
class Release:
    repo: Repo
    ann: tuple
    packets: dict
    commits: dict

    @classmethod
    def build(cls, repo, ann, bob):
        signers = ann[1].read_text() + bob[1].read_text()
        repo.commit({"charter.toml": RULE, "allowed_signers": signers, "app": LINES, "payments/fees": LINES})
        repo.git("tag", "v1")
        release = cls(repo, ann, {}, {})
        release._land()
        release._copy()
        release._tamper()
        repo.git("tag", "v2")
        return release

    def _land(self):
        repo, packets = self.repo, self.packets
        packets["landed"] = work(repo, "echo landed > landed")
        packets["approved"] = work(repo, edit("payments/fees", "line 5", "five"))
        charter.approve(repo.ledger, packets["approved"], sign_with=self.ann[0])
        packets["reverted"] = work(repo, "echo regretted > regretted")
        self.commits.update({name: repo.packet(packet).commit for name, packet in packets.items()})
        self.commits["revert"] = charter.cancel(repo.ledger, packets["reverted"], revert=True).revert_commit
        repo.git("merge", "-q", "--no-ff", "-m", "Take the landed work", "charter/landed")
        self.commits["clean merge"] = head(repo)

    def _copy(self):
        repo, packets, commits = self.repo, self.packets, self.commits
        repo.git("branch", "side")
        packets["rebased"] = work(repo, edit("app", "line 5", "five"), into="side")
        packets["first"] = work(repo, "echo one > pair; echo two >> pair", into="side")
        packets["second"] = work(repo, edit("pair", "two", "three"), into="side")
        packets["amended"] = work(repo, "echo checked > amended", into="side")
        commits["hand-written"] = commit(repo, "By hand", {"app": LINES.replace("line 3\n", "three\n")})
        repo.git("cherry-pick", self.made("rebased"))
        commits["rebased"] = head(repo)
        repo.git("cherry-pick", "-n", self.made("first"), self.made("second"))
        commits["squashed"] = commit(repo, "Two packets, and no trailer")
        packets["in place"] = work(repo, "echo here > here", worktree=False)
        commits["in place"] = commit(repo, "A person commits it")

    def _tamper(self):
        repo, commits = self.repo, self.commits
        repo.git("cherry-pick", self.made("amended"))
        repo.write({"amended": "checked\nslipped in\n"})
        repo.git("commit", "-qa", "--amend", "--no-edit")
        commits["amended"] = head(repo)
        trailers = repo.git("log", "-1", "--format=%B", commits["landed"])
        commits["forged"] = commit(repo, trailers, {"forged": "written by hand\n"})
        repo.git("merge", "-q", "--no-ff", "--no-commit", self.made("rebased"))
        commits["merge with more"] = commit(repo, "A merge", {"extra": "hidden in a merge\n"})
        commits["merged"] = self.made("rebased")

    def made(self, name):
        return self.repo.packet(self.packets[name]).commit

    def audit(self, revisions="v1..HEAD", **options):
        return charter.audit_release(self.repo.path, revisions, **options)

    def copy(self, path):
        return replace(self, repo=Repo(shutil.copytree(self.repo.path, path, symlinks=True)))
