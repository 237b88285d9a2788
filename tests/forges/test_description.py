"""A description is Markdown in which nobody's text is live."""

from typing import get_args

from markdown_it import MarkdownIt
from msgspec.structs import replace

from charter.events.packets import Proof
from charter.harness.pull_requests import description_of
from tests.harness.scripts import run

LIVE = "Fixes #1 ``` @everyone `\n```\n![image](https://example.com/x) <b>"


def live_text(markdown):
    inline = [child for token in MarkdownIt().parse(markdown) for child in token.children or ()]
    return " ".join(token.content or token.type for token in inline if token.type != "code_inline")


def test_what_people_wrote_stays_text_and_fits_githubs_limit(repo):
    packet = repo.add(LIVE, success_criteria=[LIVE], test_command="true # @everyone")
    run(repo, "touch new")
    packet = repo.packet(packet)
    description = description_of(packet)
    assert description.count("@everyone") == 3
    assert "Passed" in live_text(description)
    assert [word for word in ("#1", "@", "image", "<b>") if word in live_text(description)] == []

    words = {
        proof: description_of(replace(packet, result=replace(packet.result, proof=proof))) for proof in get_args(Proof)
    }
    assert [text.split("## Proof")[1].split("**")[1] for text in words.values()] == [
        *["Proven."] * 3,
        "Tested.",
        "Untested.",
    ]

    many = [f"{number} {'x' * 1000}" for number in range(500)]
    checks = [replace(packet.result.verification_result.checks[0], command=each) for each in many]
    verification = replace(packet.result.verification_result, checks=checks)
    result = replace(packet.result, criteria_met=dict.fromkeys(many), verification_result=verification)
    huge = replace(packet, instruction="word " * 100_000, result=replace(result, proving_tests=tuple(many)))
    assert len(description_of(huge)) < 65_536
