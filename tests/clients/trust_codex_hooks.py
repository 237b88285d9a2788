"""Trust the project in the working directory and its hooks, as a person does with Codex's /hooks."""

import json
import os
import subprocess
from pathlib import Path


def add_setting(table, line):
    with open(Path.home() / ".codex/config.toml", "a") as settings:
        settings.write(f"[{table}]\n{line}\n")


def ask(server, method, **params):
    print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
    return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == method)["result"]


add_setting(f"projects.{json.dumps(os.getcwd())}", 'trust_level = "trusted"')
with subprocess.Popen(["codex", "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
    ask(server, "initialize", clientInfo={"name": "test", "version": "1"})
    [project] = ask(server, "hooks/list", cwds=[os.getcwd()])["data"]
    server.stdin.close()
for hook in project["hooks"]:
    add_setting(f"hooks.state.{json.dumps(hook['key'])}", f"trusted_hash = {json.dumps(hook['currentHash'])}")
