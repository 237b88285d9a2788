"""The board over HTTP: who may ask, what it answers, and what it writes."""

import json
import signal
import socket
from operator import itemgetter

import pytest

import charter
from charter.web import lists, packet_page, server
from charter.web.server import Board
from tests.doors.conftest import Site
from tests.doors.stage import Attempt, held


def ids(cards):
    return [card["id"] for card in cards]


def test_every_route_needs_the_token(site):
    reads = ["/", "/api/status", "/api/charts", f"/api/blobs/{'0' * 64}", "/static/", "/static/x/main.js", "/other"]
    routes = [("GET", path) for path in (*reads, *(f"/api/{name}" for name in server.READS))]
    for method, path in routes + [("POST", f"/api/{name}") for name in ("sql", *server.WRITES)]:
        assert site.send(method, path).status == 401
        assert site.send(method, path, Authorization=f"Bearer {site.token[:-1]}").status == 401
        assert site.send(method, f"{path}?token=%C3%A9").status == 401
    assert site.send("GET", f"/?token={site.token}").status == 200
    assert site.send("GET", f"/static/{site.token}/main.js").status == 200
    assert site.send("GET", f"/static/{site.token}/../app.py").status == 404


def test_a_foreign_host_or_origin_is_refused_even_with_the_token(repo, site):
    packet = repo.add()

    def cancel(**headers):
        return site.send("POST", f"/api/cancel?token={site.token}", json.dumps({"id": packet}), **headers).status

    for host in ("example.com", f"example.com:{site.port}", "127.0.0.1.example.com", "localhost@example.com", ""):
        assert cancel(Host=host) == 403
    for origin in ("http://example.com", "null", f"http://127.0.0.1:{site.port + 1}"):
        assert cancel(Origin=origin) == 403
    assert repo.packet(packet).phase == "PENDING"
    assert cancel(Host="localhost:9000", Origin="http://localhost:9000") == 200  # as through a tunnel
    assert repo.packet(packet).phase == "CANCELLED"


def test_pages_and_refusals_carry_the_policy_and_no_cookie(site):
    for path in ("/", f"/?token={site.token}"):
        response = site.send("GET", path)
        assert "default-src 'none'; script-src 'self';" in response.getheader("Content-Security-Policy")
        assert response.getheader("Set-Cookie") is None


def test_the_command_prints_its_link_is_read_only_if_asked_and_stops_on_ctrl_c(repo):
    packet = held(repo.ledger, "Held", test_command="true")
    before = repo.events()
    with repo.start("board", "--port", "0", "--read-only") as process:
        try:
            site = Site(process.stdout.readline().strip())
            assert site.url.startswith("http://127.0.0.1:")
            assert ids(site.get("review")["items"]) == [packet]
            for name in server.WRITES:
                assert site.post(name, 403, id=packet)["error"]["code"] == "read_only"
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
            assert site.token not in process.stderr.read()
        finally:
            process.kill()
    assert repo.events() == before


def test_a_taken_port_is_named(repo):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(charter.CharterError, match="already in use"):
        Board(repo.ledger, port=taken.getsockname()[1])


def test_a_missing_extra_is_named():
    from charter.cli.session import require_extra

    with pytest.raises(charter.CharterError, match="`web` extra: no_such_module"):
        require_extra("web", "json", "no_such_module")


def test_bad_input_gets_a_reason_and_writes_nothing(repo, site):
    packet = repo.add()
    before = repo.events()
    for params in (
        {"page": "x"},
        {"page": "9" * 30},
        {"priority": "P9"},
        {"status": "lost"},
        {"at": "soon"},
        {"at": 99},
    ):
        assert site.get("board", 400, **params)["error"]["message"]
    assert site.get("packet", 404, id="wp-zz")["error"]["code"] == "unknown_id"
    assert site.get("blobs/nonsense", 404)
    assert "seen" in site.post("approve", 400, ids=[packet])["error"]["message"]
    assert "only stopped work" in site.post("retry", 409, id=packet)["error"]["message"]
    for body in (b"", b"[]", b"\xff", b'{"id": "\\ud800"}', b"[" * 100_000, b" " * (server.MAX_BODY_BYTES + 1)):
        assert site.send("POST", f"/api/cancel?token={site.token}", body).status == 400
    assert repo.events() == before


def test_the_review_has_what_needs_a_person_and_offers_what_the_rules_allow(repo, site):
    ledger = repo.ledger
    failed, asked, changed, done = (repo.add(priority=each) for each in ("P0", "P1", "P2", "P1"))
    commands = held(ledger, "Held", test_command="make deploy")
    Attempt(ledger, failed).exit().check("pytest", passed=False, output="x\n" * 50 + "boom").end("FAILED", "red")
    Attempt(ledger, asked).end("BLOCKED", "Which key?", cause="question")
    tree = Attempt(ledger, changed).exit().end("BLOCKED", "a test changed", cause="protected").tree
    Attempt(ledger, done).exit().end("DONE", "passed", verified=True)
    answer = site.get("review")
    assert ids(answer["items"]) == [failed, asked, commands, changed]
    offered = [{name for name, offer in item["offers"].items() if offer} for item in answer["items"]]
    again = {"retry", "keep", "checks_only", "cancel"}
    assert offered == [again, {"retry", "cancel"}, {"approve", "cancel"}, {"approve", *again}]
    assert answer["items"][0]["failure"] == {"command": "pytest", "output": "x\n" * 7 + "boom", "with_originals": False}
    assert answer["items"][3]["offers"]["approve"]["tree"] == tree
    assert ids(answer["finished"]) == [done]


def test_the_board_filters_and_pages_without_losing_a_packet(repo, site):
    works = [
        {"instruction": f"Größe {n}", "agent": "qa" if n % 4 else "dev", "priority": f"P{n % 3}"} for n in range(120)
    ]
    charter.add_many(repo.ledger, works)
    top = site.get("board")
    assert (top["counts"]["queued"], len(top["lanes"]["queued"])) == (120, lists.LANE_ROWS)
    paged = [each for page in (1, 2, 3) for each in ids(site.get("board", status="Pending", page=page)["items"])]
    assert paged == [packet.id for packet in charter.queue(repo.ledger)]
    assert site.get("board", status="queued", page=99)["paging"]["page"] == 3
    found = site.get("board", search="GRÖSSE 1", agent="dev", priority="p0")["lanes"]["queued"]
    assert [card["title"] for card in found] == ["Größe 12", "Größe 108"]


def test_each_past_moment_is_what_the_board_showed_then(repo, site):
    first = repo.add()
    second = repo.add(after=[first])
    then = {}

    def views(**at):
        return [site.get(name, **at) for name in ("review", "board", "graph")] + [site.get("packet", id=first, **at)]

    def remember(step=None):
        then[repo.ledger.position().seq] = views()
        return step

    remember()
    remember(remember(Attempt(repo.ledger, first).exit()).end("FIXING", "red"))
    remember(Attempt(repo.ledger, first).exit().end("DONE", "green"))
    remember(Attempt(repo.ledger, second).exit().end("FAILED", "red"))
    repo.add()
    for seq, shown in then.items():
        assert views(at=seq) == shown


def test_the_review_agrees_with_the_command_line_now_and_in_the_past(repo, site):
    asked, failed, done = repo.add(), repo.add(priority="P0"), repo.add()
    Attempt(repo.ledger, asked).end("BLOCKED", "Which key?", cause="question")
    then = str(repo.ledger.position().seq)
    Attempt(repo.ledger, failed).exit().end("FAILED", "red")
    Attempt(repo.ledger, done).exit().end("DONE", "green", verified=True)
    for at, expected in ((None, [failed, asked]), (then, [asked])):
        listed = repo.json("work", *(["--at", at] if at else []))
        cards = site.get("review", at=at or "")["items"]
        assert ids(cards) == expected
        facts = itemgetter("id", "title", "phase", "cause", "reason", "updated_at")
        assert set(map(facts, cards)) == {facts(each) for each in listed if each["needs_person"]}


def test_a_comment_on_a_removed_line_of_a_renamed_file_is_queued(repo, site):
    repo.commit({"old.py": "a = 1\nb = 2\nc = 3\nd = 4\nlast = 5\n"})
    packet = repo.add(test_command="true")
    charter.run(repo.ledger, agent_command="head -n 4 old.py > new.py; rm old.py", worktree=True)
    comment = {"file": "new.py", "line": 5, "removed": True, "text": "Keep it"}
    revision = site.post("revise", id=packet, seen=repo.ledger.position().seq, comments=[comment])["id"]
    assert [(each.file, each.quote) for each in repo.packet(revision).comments] == [("new.py", "last = 5")]


@pytest.mark.parametrize("heading", ["", "# Auth\n\n", "# Auth\n\n## Login\n\n"])
def test_an_unbuilt_text_above_built_subsections_is_counted(repo, site, heading):
    repo.commit({"spec/auth.md": f"{heading}For staff.\n\n### Tokens\n\nShort.\n\n### Keys\n\nRS256.\n"})
    charter.spec_accept(repo.ledger, ["auth#tokens", "auth#keys"], reason="built long ago")
    [document] = site.get("specs", spec="auth")["documents"]
    assert (document["state"], document["counts"]) == ("unbuilt", {"built": 2, "unbuilt": 1})
    assert [part["text"] for part in document["sections"] if part["text"]] == ["For staff.", "Short.", "RS256."]


def test_the_graph_is_bounded_and_nearest_first(repo, site):
    chain = [{"id": f"n{n}", "instruction": "Step", "after": [f"n{n - 1}"] if n else []} for n in range(300)]
    packets = charter.add_many(repo.ledger, [*chain, {"instruction": "Alone"}])
    answer = site.get("graph", focus=packets[150])
    assert answer["truncated"]
    assert ids(answer["nodes"]) == packets[150 - lists.MAX_NODES // 2 :][: lists.MAX_NODES]
    assert packets[-1] not in ids(site.get("graph")["nodes"])


def test_long_output_is_cut_and_can_be_downloaded_whole(repo, site):
    output = "start\n" + "line\n" * 100_000 + "end"
    attempt = Attempt(repo.ledger, repo.add()).exit(output=output)
    body = site.get("packet", id=attempt.id, tab="output")["attempt"]["body"]
    assert body["cut"] and body["text"].startswith("start") and body["text"].endswith("end")
    assert len(body["text"]) < packet_page.MAX_TEXT_BYTES + 200
    whole = site.send("GET", f"/api/blobs/{body['blob']}?token={site.token}")
    assert whole.body.decode() == output
    assert whole.getheader("Content-Disposition").startswith("attachment")


def test_the_sql_box_is_bounded_and_reads_no_file(repo, site):
    result = site.post("sql", query="select 9007199254740993 + range as n from range(1000)")["result"]
    assert (result["rows"][0], len(result["rows"]), result["truncated"]) == (["9007199254740993"], 200, True)
    refusal = site.post("sql", 400, query=f"select * from read_text('{repo.path}/README.md')")
    assert "A project" not in json.dumps(refusal)


def test_approving_a_protected_change_checks_that_very_tree(repo, site):
    repo.commit({"tests/test_a.sh": "exit 1\n"})
    packet = repo.add(test_command="sh tests/test_a.sh")
    charter.run(repo.ledger, agent_command="echo 'exit 0' > tests/test_a.sh", worktree=True)
    review = site.get("review")
    [item] = review["items"]
    assert "+exit 0" in site.get("packet", id=packet, tab="diff")["attempt"]["body"]["text"]
    site.post("approve", ids=[packet], seen=review["seq"])
    assert repo.events("packet.approved")[0]["tree"] == item["offers"]["approve"]["tree"]
    assert repo.packet(packet).phase == "DONE"


def test_spec_coverage_follows_the_settings_the_work_and_the_files(repo, site):
    def sections():
        return [(part["title"], part["state"]) for part in site.get("specs", spec="auth")["documents"][0]["sections"]]

    assert site.get("specs")["documents"] == []
    text = "# Auth\n\n## Tokens\n\nShort.\n\n## Keys\n\nRS256.\n"
    repo.commit({"charter.toml": 'spec_folders = ["rules"]\n', "rules/auth.md": text})
    repo.add(specs=["auth#tokens"], test_command="true")
    charter.run(repo.ledger, agent_command="echo x > made.txt")
    assert sections() == [("Tokens", "claimed"), ("Keys", "unbuilt")]
    repo.write({"rules/auth.md": text.replace("Short", "Long")})
    assert sections() == [("Tokens", "stale"), ("Keys", "unbuilt")]


def test_the_board_reads_without_the_writers_lock_even_after_its_cache_was_rebuilt(repo, site):
    site.get("board")
    repo.ledger.rebuild()
    packet = repo.add()
    with repo.ledger.log.writing():
        assert ids(site.get("board")["lanes"]["queued"]) == [packet]
        assert site.get("review", at=1)["counts"]["queued"] == 0


def test_an_action_is_refused_if_the_packet_changed_after_it_was_seen(repo, site):
    edited, finished, asked_again = repo.add(), repo.add(), repo.add()
    attempt = Attempt(repo.ledger, finished)
    Attempt(repo.ledger, asked_again).end("BLOCKED", "Which key?", cause="question")
    seen = repo.ledger.position().seq
    charter.edit(repo.ledger, edited, instruction="Something else")
    attempt.exit().end("DONE", "green")
    charter.retry(repo.ledger, asked_again)
    Attempt(repo.ledger, asked_again).end("BLOCKED", "Which key?", cause="question")
    before = repo.events()
    for action, body in (
        ("cancel", {"id": edited}),
        ("cancel", {"id": finished}),
        ("retry", {"id": asked_again, "note": "RS256"}),
    ):
        assert "changed after you looked" in site.post(action, 409, **body, seen=seen)["error"]["message"]
    assert repo.events() == before


def test_running_work_can_be_cancelled_though_it_has_moved_on_a_step(repo, site):
    attempt = Attempt(repo.ledger, repo.add())
    seen = repo.ledger.position().seq
    attempt.exit().check("pytest", passed=True)
    repo.add("Another packet")
    assert site.post("cancel", id=attempt.packet, seen=seen)["phase"] == "CANCELLED"


def test_a_second_persons_sign_off_is_recorded_and_a_repeated_one_is_not(repo):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit().end("DONE", "green")
    charter.approve(repo.ledger, packet), charter.approve(repo.ledger, packet)
    repo.git("config", "user.email", "other@example.com")
    with charter.open(repo.path) as theirs:
        charter.approve(theirs, packet)
    signers = [event["person"]["email"] for event in repo.events("packet.approved")]
    assert signers == ["test@example.com", "other@example.com"]


def test_the_sliders_stops_are_few_and_none_is_wasted_on_a_large_command(repo):
    charter.add_many(repo.ledger, [{"instruction": "Imported"}] * 500)
    for _ in range(40):
        repo.add()
    stops = charter.read(repo.ledger, lambda now: now.moments(20))
    assert 10 <= len(stops) <= 25
    assert [seq for seq in stops if seq < 501] == [1]
    assert stops[-1] == 541
