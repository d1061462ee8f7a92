"""The built-in scenarios. Each is a recording, and for a synthetic one the least change that makes the fault."""

from __future__ import annotations

from fake_claude import jsontext
from fake_claude.actions import SIGKILL, Exit, FakeError
from fake_claude.edits import delta_text, tool_use
from fake_claude.templates import find

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from fake_claude.actions import Json, Play
    from fake_claude.stage import Stage

    Act = Callable[[Stage, list[Json]], Play[None]]

FIXTURE_ONLY = ("not_installed", "not_executable")


class Scenario:
    """`act` plays the turn's events, and `text` is the answer when the test gives none."""

    def __init__(
        self, summary: str, recording: str = "", act: Act | None = None, text: str = "", times: int = 1
    ) -> None:
        self.summary, self.recording, self.act = summary, recording, act
        self.text, self.times = text, times

    @property
    def is_synthetic(self) -> bool:
        return bool(self.recording)


def get(name: str) -> Scenario:
    if name in SCENARIOS:
        return SCENARIOS[name]
    if name in FIXTURE_ONLY:
        raise FakeError(f"the scenario {name!r} needs the pytest fixture, and cannot be part of a list or a rule")
    from difflib import get_close_matches

    hint = "".join(f" Did you mean {close!r}?" for close in get_close_matches(name, SCENARIOS, 1))
    raise FakeError(f"unknown scenario {name!r}.{hint} `claude-record scenarios` lists them all.")


def _refuse(stage: Stage, events: list[Json]) -> Play[None]:
    yield "err", b"".join(frame.data for frame in stage.templates.frames("missing_verbose") if frame.kind == "err")
    raise Exit(1)


def _limit_on_stderr(stage: Stage, events: list[Json]) -> Play[None]:
    yield "err", f"{find(events, 'result')['result']}\n".encode()
    raise Exit(1)


def _reword_limit(events: list[Json], text: str) -> None:
    find(events, "assistant")["message"]["content"][0]["text"] = find(events, "result")["result"] = text


def _limit_with_exit_zero(stage: Stage, events: list[Json]) -> Play[None]:
    _reword_limit(events, "API Error: Rate limit reached")
    yield from stage.play(events)
    stage.exit_code = 0


def _usage_limit(stage: Stage, events: list[Json]) -> Play[None]:
    _reword_limit(events, "You've hit your limit · resets 1pm (Europe/Lisbon)")
    info = {"status": "rejected", "resetsAt": 1798981200, "rateLimitType": "five_hour", "overageStatus": "rejected"}
    yield from stage.play(_after_init(events, {"type": "rate_limit_event", "rate_limit_info": info}))


def _after_init(events: list[Json], *extra: Json) -> list[Json]:
    init = find(events, "init")
    start = events.index(init) + 1
    return [*events[:start], *({**e, "uuid": "", "session_id": init["session_id"]} for e in extra), *events[start:]]


def _result_only(stage: Stage, events: list[Json]) -> Play[None]:
    stage.reshape = lambda event: event if event["type"] == "result" else None
    yield from stage.play(events)


def _legacy(stage: Stage, events: list[Json]) -> Play[None]:
    stage.reshape = _legacy_event
    yield from stage.play(events)


def _legacy_event(event: Json) -> Json | None:
    inner: Json | None = event["event"] if delta_text(event) is not None else None
    if tool_use(event) or event["type"] == "user":
        inner = next(iter(event["message"]["content"]), None) if not event.get("isReplay") else None
    return event if event["type"] == "result" else inner


def _first_words(events: list[Json]) -> list[Json]:
    deltas = [index for index, event in enumerate(events) if delta_text(event) is not None]
    return events[: deltas[(len(deltas) - 1) // 2] + 1 if deltas else events.index(find(events, "init")) + 1]


def _hang(stage: Stage, events: list[Json]) -> Play[None]:
    yield from stage.play(events[: events.index(find(events, "init")) + 1])
    yield from stage.hang()


def _hang_mid_stream(stage: Stage, events: list[Json]) -> Play[None]:
    yield from stage.play(_first_words(events))
    yield from stage.hang()


def _hang_ignoring_sigterm(stage: Stage, events: list[Json]) -> Play[None]:
    yield ("ignore_sigterm",)
    yield from _hang(stage, events)


def _hang_after_result(stage: Stage, events: list[Json]) -> Play[None]:
    yield from stage.play(events)
    yield from stage.write(stage.printer.finish())
    yield from stage.hang()


def _orphan(stage: Stage, events: list[Json]) -> Play[None]:
    yield ("orphan",)
    yield from stage.play(events)


def _crash(stage: Stage, events: list[Json]) -> Play[None]:
    yield from stage.play(_first_words(events))
    raise Exit(-SIGKILL)  # a signal that leaves no core file behind


def _garbled(change: Callable[[bytes], bytes]) -> Act:
    """Prints all that comes before the result, and then the result's line changed."""

    def act(stage: Stage, events: list[Json]) -> Play[None]:
        result = find(events, "result")
        yield from stage.play(events[: events.index(result)])
        yield from stage.write(change(stage.render(result) + stage.printer.finish()))
        raise Exit(0)

    return act


def _empty(stage: Stage, events: list[Json]) -> Play[None]:
    yield from stage.write(b"")
    raise Exit(0)


def _noisy(stage: Stage, events: list[Json]) -> Play[None]:
    yield "out", b"[DEBUG] Loading settings\n\n\x1b[33mA new version is available\x1b[0m\n{not json}\n\x1b[?25l"
    yield from stage.play(events)


def _unknown_events(stage: Stage, events: list[Json]) -> Play[None]:
    healthy = {"status": "allowed", "resetsAt": 1798981200, "overageStatus": "rejected"}
    news = [{"type": "weather_report", "sky": "clear"}, {"type": "system", "subtype": "weather_report"}]
    yield from stage.play(_after_init(events, *news, {"type": "rate_limit_event", "rate_limit_info": healthy}))


def _flood(stage: Stage, events: list[Json]) -> Play[None]:
    yield "err", b"[DEBUG] a line that nobody asked for\n" * 2**15
    yield from stage.play(events)


def _split_utf8(stage: Stage, events: list[Json]) -> Play[None]:
    stage.split = _inside_characters
    yield from stage.play(events)


def _inside_characters(data: bytes) -> list[bytes]:
    cuts = [index + 1 for index, byte in enumerate(data) if byte >= 0xC0][:20]
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def _slow(stage: Stage, events: list[Json]) -> Play[None]:
    yield from stage.play(events, pause=0.1)


def _bad_json(line: bytes) -> bytes:
    return line.replace(b'"', b"'") if jsontext.parse(line) else b"{'result': " + line


SCENARIOS = {
    "success": Scenario("a short answer"),
    "thinking": Scenario("a thinking block, then an answer"),
    "tool_use": Scenario("a Bash command and its result, then an answer"),
    "permission_denied": Scenario("a Write that is denied, then an answer; exit 0"),
    "retry_then_success": Scenario("a 529 that the CLI retries, then an answer"),
    "stream_restart": Scenario("deltas that stop short, then the whole answer"),
    "rate_limit": Scenario("a 429 on stdout, with stderr empty; exit 1"),
    "overloaded": Scenario("a 529 on stdout; exit 1"),
    "auth_error": Scenario("a 401; exit 1"),
    "not_logged_in": Scenario("no key and no login; exit 1"),
    "billing_error": Scenario("no credit; exit 1"),
    "prompt_too_long": Scenario("the prompt does not fit; exit 1"),
    "server_error": Scenario("a 500; exit 1"),
    "max_turns": Scenario("--max-turns is reached; exit 1"),
    "missing_verbose": Scenario("refuses as if --verbose were left out; exit 1", act=_refuse),
    "rate_limit_stderr": Scenario("a 429 on stderr alone; exit 1", "rate_limit", _limit_on_stderr),
    "rate_limit_exit_zero": Scenario("a rate limit with exit 0", "rate_limit", _limit_with_exit_zero),
    "usage_limit": Scenario("a subscription's limit, with its reset time; exit 1", "rate_limit", _usage_limit),
    "result_only": Scenario("no event but the result", "success", _result_only),
    "legacy_events": Scenario("top-level deltas and tool events", "tool_use", _legacy),
    "hang": Scenario("starts, and never answers", "success", _hang),
    "hang_mid_stream": Scenario("stops after the first words", "success", _hang_mid_stream),
    "hang_ignoring_sigterm": Scenario("hangs until SIGKILL", "success", _hang_ignoring_sigterm),
    "hang_after_result": Scenario("answers, and never exits", "success", _hang_after_result),
    "orphan_child": Scenario("answers, and leaves a child that holds stdout open", "success", _orphan),
    "crash": Scenario("dies by SIGKILL after the first words", "success", _crash),
    "bad_json": Scenario("a result that is not JSON; exit 0", "success", _garbled(_bad_json)),
    "truncated_json": Scenario("half a result; exit 0", "success", _garbled(lambda line: line[: len(line) // 2])),
    "empty_output": Scenario("nothing at all; exit 0", "success", _empty),
    "noisy_stdout": Scenario("logs and terminal escapes before the answer", "success", _noisy),
    "unknown_events": Scenario("new event types and a healthy rate_limit_event", "success", _unknown_events),
    "huge_line": Scenario("an answer of 2 MiB on one line", "success", text="0123456789abcdef", times=2**17),
    "stderr_flood": Scenario("over 1 MiB on stderr before the answer", "success", _flood),
    "split_utf8": Scenario("writes that end inside characters", "success", _split_utf8, "안녕 café 🙂\u2028끝"),
    "slow_stream": Scenario("0.1 s before each word", "success", _slow),
}
