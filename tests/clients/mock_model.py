#!/usr/bin/env python3
"""A scripted stand-in for a model API, for driving real coding-agent CLIs offline.

Speaks Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini.
A scenario is a JSON object, every key optional:

    steps       tool calls to make, one per model turn:
                  {"write": PATH, "content": TEXT}   the client's own file tool
                  {"shell": COMMAND}                 the client's own shell tool
                  {"tool": NAME, "input": {...}}     any tool, verbatim
    final       the closing message
    fail        a key of FAILURES: answer with that error instead; or "drop": close the connection;
                or "cut": close it in the middle of an answer
    fail_after  how many steps succeed before `fail` starts (default 0)
    when        {TEXT: scenario}: follow that scenario instead if the request holds TEXT

The server is stateless: the next step is the number of tool results in the
request, so one server can serve several clients at once. Every model turn
bills 1000 fresh input, 200 cached input and 50 output tokens.
"""

import argparse
import json
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FRESH, CACHED, OUTPUT = 1000, 200, 50
LIMIT_SECONDS = 3600  # until a usage limit lifts

# name: (HTTP status, Anthropic error type, OpenAI error type, message)
FAILURES = {
    "401": (401, "authentication_error", "invalid_request_error", "invalid x-api-key"),
    "429": (429, "rate_limit_error", "rate_limit_exceeded", "Rate limit reached"),
    "500": (500, "api_error", "server_error", "Internal server error"),
    "529": (529, "overloaded_error", "server_error", "Overloaded"),
    "503": (503, "overloaded_error", "server_is_overloaded", "Overloaded"),
    "credit": (
        400,
        "invalid_request_error",
        "invalid_request_error",
        "Your credit balance is too low to access the Anthropic API.",
    ),
    "quota": (429, "rate_limit_error", "insufficient_quota", "You exceeded your current quota"),
    "usage_limit": (429, "rate_limit_error", "usage_limit_reached", "The usage limit has been reached"),
    "no_credits": (429, "rate_limit_error", "usage_limit_reached", "The usage limit has been reached"),
}


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def heredoc(command, text):
    return f"{command} <<'MOCK_EOF'\n{text}\nMOCK_EOF"


def server_event(event):
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


class Anthropic:
    @staticmethod
    def results(body):
        return [
            block
            for message in body["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]

    @staticmethod
    def tools(body):
        return [tool["name"] for tool in body.get("tools", [])]

    @staticmethod
    def events(body, call, text):
        usage = {
            "input_tokens": FRESH,
            "cache_read_input_tokens": CACHED,
            "cache_creation_input_tokens": 0,
            "output_tokens": 1,
        }
        if call:
            block = {"type": "tool_use", "id": new_id("toolu"), "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
        yield {
            "type": "message_start",
            "message": {
                "id": new_id("msg"),
                "type": "message",
                "role": "assistant",
                "model": body["model"],
                "content": [],
                "stop_reason": None,
                "stop_sequence": None,
                "usage": usage,
            },
        }
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {
            "type": "message_delta",
            "usage": {"output_tokens": OUTPUT},
            "delta": {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None},
        }
        yield {"type": "message_stop"}


class Responses:
    @staticmethod
    def results(body):
        return [item for item in body["input"] if item.get("type", "").endswith("call_output")]

    @staticmethod
    def tools(body):
        # Newer Codex models get their tools in an input item, grouped by namespace.
        groups = [group for holder in (body, *body["input"]) for group in holder.get("tools", [])]
        return [tool.get("name", tool["type"]) for group in groups for tool in group.get("tools", [group])]

    @staticmethod
    def events(body, call, text):
        if not call:
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": text, "annotations": []}],
            }
        elif isinstance(call[1], str):
            item = {"type": "custom_tool_call", "call_id": new_id("call"), "name": call[0], "input": call[1]}
        else:
            namespace, _, name = call[0].rpartition(".")
            item = {
                "type": "function_call",
                "call_id": new_id("call"),
                "name": name,
                "arguments": json.dumps(call[1]),
                **({"namespace": namespace} if namespace else {}),
            }
        item["id"], response_id = new_id("item"), new_id("resp")
        yield {"type": "response.created", "response": {"id": response_id}}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        yield {
            "type": "response.completed",
            "response": {
                "id": response_id,
                "usage": {
                    "input_tokens": FRESH + CACHED,
                    "input_tokens_details": {"cached_tokens": CACHED},
                    "output_tokens": OUTPUT,
                    "output_tokens_details": {"reasoning_tokens": 0},
                    "total_tokens": FRESH + CACHED + OUTPUT,
                },
            },
        }


class ChatCompletions:
    @staticmethod
    def results(body):
        return [message for message in body["messages"] if message["role"] == "tool"]

    @staticmethod
    def tools(body):
        return [tool["function"]["name"] for tool in body.get("tools", [])]

    @staticmethod
    def events(body, call, text):
        delta = {"role": "assistant", "content": text}
        if call:
            delta = {
                "role": "assistant",
                "tool_calls": [
                    {
                        "index": 0,
                        "id": new_id("call"),
                        "type": "function",
                        "function": {"name": call[0], "arguments": json.dumps(call[1])},
                    }
                ],
            }
        chunk = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "model": body["model"]}
        yield {**chunk, "choices": [{"index": 0, "delta": delta}]}
        yield {
            **chunk,
            "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}],
            "usage": {
                "prompt_tokens": FRESH + CACHED,
                "prompt_tokens_details": {"cached_tokens": CACHED},
                "completion_tokens": OUTPUT,
                "total_tokens": FRESH + CACHED + OUTPUT,
            },
        }


class Gemini:
    @staticmethod
    def results(body):
        return [part for turn in body["contents"] for part in turn["parts"] if "functionResponse" in part]

    @staticmethod
    def tools(body):
        return [tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]

    @staticmethod
    def events(body, call, text):
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": text}
        yield {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": FRESH + CACHED,
                "cachedContentTokenCount": CACHED,
                "candidatesTokenCount": OUTPUT,
                "totalTokenCount": FRESH + CACHED + OUTPUT,
            },
        }


ROUTES = {
    "/messages": Anthropic,
    "/responses": Responses,
    "/chat/completions": ChatCompletions,
    ":streamGenerateContent": Gemini,
}


def tool_call(step, offered):
    """Translate a scenario step into (name, input) for the tools this client offers."""
    if "exec" in offered:  # Codex "code mode": every tool is called from a line of JavaScript
        name, arguments = tool_call(step, ["apply_patch", "exec_command"])
        return "exec", f"text(await tools.{name}({json.dumps(arguments)}))"
    if "tool" in step:
        return step["tool"], step["input"]
    if "write" in step:
        path, content = step["write"], step["content"]
        for name, key in (("Write", "file_path"), ("write_file", "file_path"), ("write", "filePath")):
            if name in offered:
                return name, {key: path, "content": content}
        added = "".join(f"+{line}\n" for line in content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"
        if "apply_patch" in offered:
            return "apply_patch", patch
        step = {"shell": heredoc("apply_patch", patch)}
    if "exec_command" in offered:
        return "exec_command", {"cmd": step["shell"], "yield_time_ms": 30000}
    name = next((n for n in ("bash", "run_shell_command", "shell_command") if n in offered), "Bash")
    return name, {"command": step["shell"], "description": "scripted step"}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def record(self, **fields):
        with open(self.server.log_path, "a") as log:
            log.write(json.dumps({"time": time.time(), "path": self.path, **fields}) + "\n")

    def reply(self, status, payload, content_type="application/json", headers=()):
        data = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data)))
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def fail(self, api, name):
        if name == "drop":
            return None
        if name == "cut":
            started = "".join(map(server_event, list(api.events({"model": "mock"}, None, "I will"))[:-2]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: 99999\r\n\r\n")
            return self.wfile.write(started.encode())
        status, anthropic_type, openai_type, message = FAILURES[name]
        resets_at = int(time.time()) + LIMIT_SECONDS
        if api is Anthropic:
            limit = {"status": "rejected", "reset": resets_at, "representative-claim": "five_hour"}
            headers = [(f"anthropic-ratelimit-unified-{key}", value) for key, value in limit.items()]
            payload = {"type": "error", "error": {"type": anthropic_type, "message": message}}
            return self.reply(status, payload, headers=headers if name == "usage_limit" else ())
        error = {"type": openai_type, "code": status if api is Gemini else openai_type, "message": message}
        if name == "usage_limit":
            error.update(plan_type="plus", resets_at=resets_at)
        reached = [("x-codex-rate-limit-reached-type", "workspace_member_credits_depleted")]
        return self.reply(status, {"error": error}, headers=reached if name == "no_credits" else ())

    def do_GET(self):
        self.record()
        if self.path.endswith("/v1/models"):
            return self.reply(200, {"object": "list", "data": [{"id": "mock-model", "object": "model"}]})
        return self.reply(404, {"error": {"message": "not mocked"}})

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        api = next((api for end, api in ROUTES.items() if self.path.split("?")[0].endswith(end)), None)
        if api is None:
            return self.do_GET()
        body, scenario = json.loads(raw), self.server.scenario
        scenario = next((other for text, other in scenario.get("when", {}).items() if text.encode() in raw), scenario)
        results, offered, steps = api.results(body), api.tools(body), scenario.get("steps", [])
        self.record(size=len(raw), tools=offered, results=results, body=body)
        if "fail" in scenario and len(results) >= scenario.get("fail_after", 0):
            return self.fail(api, scenario["fail"])
        # A request that offers no tools is a side job, such as naming the session.
        call = tool_call(steps[len(results)], offered) if offered and len(results) < len(steps) else None
        stream = "".join(map(server_event, api.events(body, call, scenario.get("final", "Done."))))
        return self.reply(200, stream + ("data: [DONE]\n\n" if api is ChatCompletions else ""), "text/event-stream")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--scenario", type=json.loads, default={}, help="the scenario, as JSON text")
    parser.add_argument("--log", required=True, help="append every request here, as JSON lines")
    args = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", args.port), Handler)
    server.scenario, server.log_path = args.scenario, args.log
    open(args.log + ".ready", "w").close()
    server.serve_forever()


if __name__ == "__main__":
    main()
