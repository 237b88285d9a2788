"""An ACP agent that behaves as its argument says. It is written without the SDK, so that it can break the protocol."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

BEHAVIOUR = sys.argv[1]
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
MODELS = {"id": "m", "name": "Model", "category": "model", "type": "select", "currentValue": "usual", "options": []}
if BEHAVIOUR == "falls back":
    MODELS |= {"category": None, "id": "model"}
USAGE = {"inputTokens": 1000, "cachedReadTokens": 200, "outputTokens": 50, "totalTokens": 1250}


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def receive():
    return json.loads(sys.stdin.readline() or sys.exit())


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s-1", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def run(command):
    call = {"toolCallId": command, "title": "Shell", "kind": "execute", "rawInput": {"command": command}}
    update("tool_call", **call)
    asked = {"sessionId": "s-1", "toolCall": {"toolCallId": command}, "options": OPTIONS}
    send(id="ask", method="session/request_permission", params=asked)
    if allowed := receive()["result"]["outcome"]["optionId"] == "allow_once":
        subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    update("tool_call_update", toolCallId=command, status="completed" if allowed else "failed")


def take_turn():
    if BEHAVIOUR == "rubbish":
        write(b"Welcome!\n\xff\xfe\x00\n[1, 2]\n{}\n" + b"[" * 100_000 + b"\n")
        update("no_such_update")
        send(id=[], result=1)
        send(method="no/such/method")
    if BEHAVIOUR in ("dies", "dies and leaves a child"):
        say("Half a sent")
        if BEHAVIOUR != "dies":
            subprocess.Popen(["sleep", "600"])
        write(b'{"jsonrpc": "2.0", "method": "sess')
        os._exit(3)
    if BEHAVIOUR == "floods":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        while True:
            write(b"x" * (1 << 20))
    if BEHAVIOUR in ("hangs", "waits"):
        Path("pid").write_text(str(os.getpid()))
        if BEHAVIOUR == "hangs":
            time.sleep(600)
        say(f"Got {receive()['method']}.")
        return {"result": {"stopReason": "cancelled", "usage": USAGE}}
    if BEHAVIOUR == "falls back":
        update("config_option_update", configOptions=[MODELS | {"currentValue": "small"}])
        update("usage_update", used=1, size=2, cumulativeUsage={"inputTokens": 7, "outputTokens": 3, "totalTokens": 10})
        return {"result": {"stopReason": "end_turn"}}
    if BEHAVIOUR == "limited":
        return {"error": {"code": -32603, "message": "Internal error", "data": {"details": "Rate limit reached"}}}
    if BEHAVIOUR == "answers wrongly":
        return {"result": {"stopReason": 7}}
    for command in sys.argv[2:]:
        run(command)
    for piece in ("All ", "done with ", os.environ.get("SOME_TOKEN", "")[:9], os.environ.get("SOME_TOKEN", "")[9:]):
        say(piece)
    update("usage_update", used=1, size=2, cost={"amount": 0.25, "currency": "USD"})
    return {"result": {"stopReason": "max_tokens" if BEHAVIOUR == "runs out" else "end_turn", "usage": USAGE}}


def answer(method):
    if method == "initialize":
        return {"result": {"protocolVersion": 99 if BEHAVIOUR == "too new" else 1}}
    if method == "session/new" and BEHAVIOUR == "logged out":
        return {"error": {"code": -32000, "message": "Who are you?"}}
    if method == "session/new":
        return {"result": {"sessionId": "s-1", "configOptions": [] if BEHAVIOUR == "one model" else [MODELS]}}
    return take_turn() if method == "session/prompt" else {"result": {"configOptions": []}}


while True:
    request = receive()
    send(id=request["id"], **answer(request["method"]))
