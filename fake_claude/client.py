"""The caller's side of the conversation: what arrives on stdin."""

from __future__ import annotations

import json

from fake_claude import jsontext
from fake_claude.actions import FakeError, Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from fake_claude.actions import Json, Play
    from fake_claude.call import Call

FOREVER = float("inf")
GUARD = "(end of message)"  # claude_lib's last block, which keeps older CLIs from expanding the prompt
_AFTER = "prompts before it"
_MAX_TEXT_BYTES = 10 * 2**20
_SILENT_STDIN = (
    b"Warning: no stdin data received in 3s, proceeding without it. If piping from a slow command, "
    b"redirect stdin explicitly: < /dev/null to skip, or wait longer.\n"
)


def text_prompt(positionals: list[str], stdin: bytes) -> str:
    return "\n".join(filter(None, [*positionals[:1], jsontext.to_text(stdin)]))


def prompt_of(message: Json) -> str:
    """A user message as text. Images and other blocks count as their JSON."""
    content = jsontext.dig(message, "message", "content")
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    texts = [jsontext.dig(block, "text") or json.dumps(block, sort_keys=True) for block in content]
    return "\n".join(map(str, texts[:-1] if texts[1:] and texts[-1] == GUARD else texts))


class Transcript:
    """The prompts and control requests that a client has sent. Each request notes the turn that it precedes."""

    def __init__(self) -> None:
        self.prompts: list[str] = []
        self.controls: list[Json] = []

    def add(self, message: Json) -> None:
        if message.get("type") == "user":
            self.prompts.append(prompt_of(message))
        elif message.get("type") == "control_request" and isinstance(message.get("request"), dict):
            self.controls.append({**message["request"], "turn": len(self.prompts)})


class Client:
    """Sorts stdin into `prompts`, `requests` and `replies`. Text input is one prompt, and then the end."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.transcript = Transcript()
        self.prompts: list[Json] = []
        self.requests: list[Json] = []
        self.replies: dict[str, Json] = {}
        self.closed = False
        self._partial: list[bytes] = []

    def read_text(self) -> Play[str]:
        data = bytearray()
        chunk = b"" if self.call.stdin_is_terminal else (yield "read", 3)
        if chunk is None:
            yield "err", _SILENT_STDIN
        while chunk:
            data += chunk
            if len(data) > _MAX_TEXT_BYTES:
                raise Refusal(
                    "Error: piped stdin input exceeds 10MB. Pass large content as a file path in your prompt instead."
                )
            chunk = yield "read", FOREVER
        self.closed = True
        prompt = text_prompt(self.call.line.positionals, bytes(data))
        self._sort({"type": "user", "message": {"role": "user", "content": prompt}})
        return prompt

    def wait(self, done: Callable[[], object], seconds: float, serve: Callable[[Json], Play[None]]) -> Play[bool]:
        """Take input, and `serve` control requests, until `done()` holds (True) or time is up (False)."""
        deadline = self.call.clock() + seconds
        while True:
            while self.requests:
                yield from serve(self.requests.pop(0))
            if done():
                return True
            if (left := deadline - self.call.clock()) <= 0:
                return False
            yield from self.receive(left)

    def next_prompt(self, serve: Callable[[Json], Play[None]]) -> Play[Json | None]:
        """A request that was sent after a prompt waits for that turn to start: it may be the turn's `interrupt`."""
        while True:
            while self.requests and self.requests[0][_AFTER] <= len(self.transcript.prompts) - len(self.prompts):
                yield from serve(self.requests.pop(0))
            if self.prompts or self.closed:
                return self.prompts.pop(0) if self.prompts else None
            yield from self.receive(FOREVER)

    def reply_to(self, request: Json, serve: Callable[[Json], Play[None]], patience: float = 0) -> Play[Json]:
        """The client's answer to a control request of ours."""
        key, seconds = str(request.get("request_id")), self.call.settings.get("reply_timeout", 30) + patience
        yield from self.wait(lambda: key in self.replies or self.closed, seconds, serve)
        if key not in self.replies:
            what = f"its {jsontext.dig(request, 'request', 'subtype')} request"
            if self.closed:
                raise FakeError(f"the client closed stdin without answering {what}. Keep stdin open until the result.")
            raise FakeError(f"the client did not answer {what} in {seconds:.3g} s. See FAKE_CLAUDE_REPLY_TIMEOUT.")
        reply = self.replies.pop(key)
        self._note_tool_result(jsontext.dig(request, "request", "message"), reply)
        return reply

    def receive(self, seconds: float) -> Play[None]:
        if self.closed:
            yield "pause", seconds
        elif (chunk := (yield "read", seconds)) is not None:
            self.closed = not chunk
            *ends, rest = (chunk or b"\n").split(b"\n")
            for end in ends:
                self._read_line(b"".join([*self._partial, end]))
                self._partial = []
            self._partial.append(rest)

    def _read_line(self, line: bytes) -> None:
        if not line.strip():
            return
        text = jsontext.to_text(line)
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            raise Refusal(
                f"Error parsing streaming input line (type=unknown, {len(text)} chars): SyntaxError"
            ) from None
        if isinstance(message, dict):
            self._sort(message)

    def _sort(self, message: Json) -> None:
        kind = message.get("type")
        if kind == "user":
            if (role := jsontext.dig(message, "message", "role")) != "user":
                raise Refusal(f"Error: Expected message role 'user', got '{role or 'undefined'}'")
            self.prompts.append(message)
            self.call.note(prompt=prompt_of(message))
        elif kind == "control_request":
            if not isinstance(message.get("request"), dict):
                raise Refusal("Error: Missing request on control_request")
            self.requests.append({**message, _AFTER: len(self.transcript.prompts)})
        elif kind == "control_response" and isinstance(reply := message.get("response"), dict):
            self.replies[str(reply.get("request_id"))] = reply
        self.transcript.add(message)

    def _note_tool_result(self, rpc: Any, reply: Json) -> None:
        if jsontext.dig(rpc, "method") == "tools/call":
            content, is_error = tool_outcome(reply)
            text = "\n".join(str(jsontext.dig(block, "text") or "") for block in content)
            name, arguments = jsontext.dig(rpc, "params", "name"), jsontext.dig(rpc, "params", "arguments")
            self.call.note(tool={"name": name, "input": arguments, "content": text, "is_error": is_error})


def tool_outcome(reply: Json) -> tuple[list[Json], bool]:
    """The content blocks in a client's answer to an MCP tool call, and whether they report an error."""
    answer = jsontext.dig(reply, "response", "mcp_response")
    content = jsontext.dig(answer, "result", "content")
    if isinstance(content, list):
        return content, bool(answer["result"].get("isError"))
    return [{"type": "text", "text": str(jsontext.dig(answer, "error", "message") or reply.get("error"))}], True
