"""Reads output that someone saved from the CLI, and makes calls of it."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from claude_lib._protocol.parser import StreamParser
from claude_replay.record.raw_call import RawCall
from fake_claude import jsontext
from fake_claude.cassette.format import ANY_PROMPT
from fake_claude.cassette.history import Memory
from fake_claude.cli.events import ends_turn
from fake_claude.console import system
from fake_claude.errors import FakeError
from fake_claude.jsontext import Json, dig
from fake_claude.state import State

MAX_BYTES = 2**30
_ARGV = ["-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose", "--include-partial-messages"]
_HOME = re.compile(r"/root(?=/|$)|/(?:home|Users)/[^/]+|[A-Za-z]:\\Users\\[^\\]+")
_OTHER_FILES = {
    "claude_cassette": "is a cassette already",
    "parentUuid": "is a transcript from ~/.claude/projects, and not what the CLI printed",
}
_HOW_TO_SAVE = "Save the output of --output-format stream-json --verbose, or of --output-format json."

Turn = list[Json]


def calls_in(path: Path, prompts: Sequence[str]) -> list[RawCall]:
    """One call for each conversation. With no `prompts`, each turn answers any prompt. Raises FakeError."""
    try:
        turns = _turns(_events(path))
        if prompts and len(prompts) != len(turns):
            raise ValueError(
                f"holds {len(turns)} turn{'s' * (len(turns) > 1)}. Give --prompt once for each, or not at all"
            )
    except ValueError as problem:
        raise FakeError(f"{path} {problem}.") from None
    conversations: dict[str, list[tuple[str, Turn]]] = {}
    for prompt, turn in zip(prompts or [ANY_PROMPT] * len(turns), turns, strict=True):
        conversations.setdefault(str(turn[-1].get("session_id")), []).append((prompt, turn))
    memory = Memory(State())
    return [_call(number, turns, memory) for number, turns in enumerate(conversations.values(), 1)]


def _events(path: Path) -> list[Json]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"is larger than {MAX_BYTES >> 30} GiB")
    data = path.read_bytes()
    whole = jsontext.parse(data)  # `--output-format json`, perhaps laid out on many lines
    if whole is None:
        parser = StreamParser()
        whole = parser.feed(data.decode(json.detect_encoding(data), "replace").encode() + b"\n")
    values = [value for value in (whole if isinstance(whole, list) else [whole]) if isinstance(value, dict)]
    for key, problem in _OTHER_FILES.items():
        if any(key in value for value in values):
            raise ValueError(problem)
    # The replies to these are in no log of the output.
    events = [value for value in values if not str(value.get("type", "control_")).startswith("control_")]
    if not events:
        raise ValueError(f"{'holds no event of the CLI' if data.strip() else 'is empty'}. {_HOW_TO_SAVE.rstrip('.')}")
    return events


def _turns(events: list[Json]) -> list[Turn]:
    """A turn runs to its result, and on through the results of the tasks that it left in the background."""
    turns: list[Turn] = []
    since_result: Turn = []
    for event in events:
        since_result.append(event)
        if ends_turn(event):
            if turns and dig(event, "origin", "kind") == "task-notification":
                turns[-1] += since_result
            else:
                turns.append(since_result)
            since_result = []
    if not turns or any(event["type"] in ("assistant", "stream_event") for event in since_result):
        raise ValueError("ends in the middle of a turn, with no result. Perhaps the run was killed, or the log was cut")
    return turns


def _call(number: int, conversation: list[tuple[str, Turn]], memory: Memory) -> RawCall:
    init = next((event for event in conversation[0][1] if event.get("subtype") == "init"), {})
    cwd = str(init.get("cwd") or "/")
    home = _HOME.match(cwd) or _HOME.match(str(dig(init, "memory_paths", "auto")))
    call = RawCall(_ARGV, cwd, {system.HOME: home[0]} if home else {})
    call.request.start(number, memory)
    for kind, value in _frames(conversation):
        call.add(kind, value)
    return call


def _frames(conversation: list[tuple[str, Turn]]) -> Iterator[tuple[str, object]]:
    for prompt, turn in conversation:
        yield "in", jsontext.encode({"type": "user", "message": {"role": "user", "content": prompt}}) + b"\n"
        yield from (("out", jsontext.encode(event) + b"\n") for event in turn)
    yield "in", b""
    yield "exit", int(bool(conversation[-1][1][-1].get("is_error")))
