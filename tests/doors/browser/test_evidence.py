"""A packet's page: its proof, its diff and its agent's output."""

import shlex
from pathlib import Path
from threading import Thread

from playwright.sync_api import expect

from charter.events.requests import PullRequestSeen
from charter.location import live_folder
from charter.web import packet_page
from tests.doors.stage import Attempt, part

RECORDED = Path(__file__).parents[2] / "runners/transcripts/claude/success.jsonl"
AT_END = "output => output.scrollTop > 0 && output.scrollHeight - output.scrollTop - output.clientHeight < 2"


def test_held_work_opens_on_its_tests_and_their_diff_however_large_the_rest(repo, page, monkeypatch):
    monkeypatch.setattr(packet_page, "GROUP_BYTES", 16_000)
    packet = repo.add()
    diff = part("a.js", lines=3000) + part("tests/test_sum.py") + part("z.js", lines=3000)
    concerned = {"held_files": ("tests/test_sum.py",), "held_tests": ("tests/test_sum.py::test_negative",)}
    Attempt(repo.ledger, packet).exit(diff=diff).end("BLOCKED", "it alters a test", cause="protected", **concerned)
    page.visit()
    expect(page.locator(".item .names").first).to_have_text("Tests concernedtests/test_sum.py::test_negative")
    page.visit(f"packets/{packet}")
    expect(page.locator(".file summary code")).to_have_text(["tests/test_sum.py", "a.js", "z.js"])
    expect(page.locator(".file .pill")).to_have_text("Held")
    expect(page.locator(".file summary .done")).to_have_text(["+1", "+3,000", "+3,000"])
    expect(page.locator(".file[open] .added")).to_have_text("+line 1")


def test_the_proof_stands_beside_verified(repo, page):
    proved, unproved = repo.add("Proved"), repo.add("Unproved")
    own = {"proof_reason": "a test that the agent wrote fails without the change", "proving_tests": ("test_sum",)}
    Attempt(repo.ledger, proved).exit().end("DONE", "green", verified=True, proof="own_test", **own)
    Attempt(repo.ledger, unproved).exit().end("DONE", "green", verified=True, proof="none", proof_reason="none fails")
    page.visit("board")
    expect(page.locator(".card p")).to_have_text(["Untested", "Tested by the agent's own test"])
    page.visit(f"packets/{proved}")
    expect(page.locator(".heading .pill")).to_have_text(["Done, verified", "Tested by the agent's own test"])
    expect(page.locator("[data-key='What the checks show']")).to_contain_text("A test that the agent wrote fails")
    expect(page.locator(".names")).to_have_text("test_sum")


def test_a_pull_request_is_a_link_only_if_its_address_is_on_the_web(repo, page):
    for url, href in (("https://forge.example/team/shop/pulls/7",) * 2, ("javascript:alert(1)", None)):
        packet = repo.add()
        attempt = Attempt(repo.ledger, packet).exit().end("DONE", "green")
        attempt.append(PullRequestSeen(packet=packet, branch="charter/x", url=url, number=7, state="open"))
        page.visit(f"packets/{packet}")
        expect(page.locator(".facts")).to_contain_text(url)
        assert page.get_by_text("Pull request, open").get_attribute("href") == href


def test_an_attempts_duration_is_that_of_its_agent(repo, page):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit().end("DONE", "green")  # the agent ran for 90 s, by its event
    page.visit(f"packets/{packet}")
    expect(page.locator(".attempts .meta")).to_contain_text("1m 30s")


def test_live_output_follows_until_the_reader_scrolls_up(repo, page):
    attempt = Attempt(repo.ledger, repo.add())
    folder = live_folder(repo.ledger.location, attempt.id)
    folder.mkdir(parents=True)
    output = page.locator(".evidence .terminal")

    def prints(word):
        with (folder / "output").open("a") as file:
            file.write(f"{word}\n" * 200)
        expect(output).to_contain_text(word)

    page.visit(f"packets/{attempt.id}")
    prints("first")
    assert output.evaluate(AT_END)
    prints("second")
    assert output.evaluate(AT_END)
    output.evaluate("output => output.scrollTop = 100")
    prints("third")
    assert output.evaluate("output => output.scrollTop") == 100


def test_a_real_clients_recorded_stream_reads_as_steps_while_it_runs(repo, page, tmp_path):
    gate, client = tmp_path / "gate", tmp_path / "replay-claude"
    recorded, wait = shlex.quote(str(RECORDED)), f"until [ -e {shlex.quote(str(gate))} ]; do sleep 0.05; done"
    client.write_text(f"#!/bin/sh\nhead -n 3 {recorded}\n{wait}\necho hello > hello.txt\ntail -n +4 {recorded}\n")
    client.chmod(0o755)
    repo.commit({"charter.toml": f'[runners.claude]\nprogram = "{client}"\n'})
    packet = repo.add("Say hello", test_command="test -f hello.txt")
    page.visit(f"packets/{packet}")
    output = page.locator(".evidence .terminal")
    run = Thread(target=repo.run, args=["agent", packet, "--exec", "--runner", "claude"])
    run.start()
    try:
        expect(output).to_contain_text("Write")
        expect(output).to_contain_text("/example/wt/hello.txt")
        expect(output).not_to_contain_text('"type"')
        expect(page.locator(".tabs .live")).to_be_visible()
    finally:
        gate.touch()
        run.join()
    expect(page.locator(".attempts .meta")).to_contain_text("claude · claude-opus-5-6")
    expect(page.locator(".facts")).to_contain_text("Cost$0.02")
    page.get_by_role("link", name="Output").click()
    expect(output).to_contain_text("Wrote hello.txt and reported.")
