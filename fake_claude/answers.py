"""Chooses what answers a call: the first rule that fits, or else the default."""

from __future__ import annotations

import re

from fake_claude.actions import Exit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fake_claude.actions import Json, Play
    from fake_claude.call import Call

_ONE_PER_TURN = ("scenario", "reply")


def rule_for(call: Call, prompt: str | None) -> tuple[int, Json] | None:
    """The first rule that fits, and its number. A call with no prompt fits only a rule that names `argv` alone."""
    for number, rule in enumerate(call.settings.get("rules", ()), 1):
        words = rule.get("argv", [])
        in_argv = any(call.argv[start : start + len(words)] == words for start in range(len(call.argv) + 1))
        if in_argv and ("pattern" not in rule or (prompt is not None and re.search(rule["pattern"], prompt))):
            return number, rule
    return None


def next_answer(call: Call, prompt: str) -> Json:
    """The answer for a turn. A list gives one item per turn, and its last item repeats."""
    number, answer = rule_for(call, prompt) or (0, call.settings.get("answer", {}))
    lists = {key: answer[key] for key in _ONE_PER_TURN if isinstance(answer.get(key), list)}
    position = call.state.count(f"position-{call.name}-{number}") if lists else 0
    return {**answer, **{key: items[min(position, len(items) - 1)] for key, items in lists.items()}}


def play_own_bytes(answer: Json) -> Play[None]:
    """End the call with the test's own output, if it gave any."""
    if "stdout" in answer or "stderr" in answer:
        yield "out", answer.get("stdout", "").encode("utf-8", "surrogateescape")
        yield "err", answer.get("stderr", "").encode("utf-8", "surrogateescape")
        raise Exit(answer.get("exit_code", 0))
