"""Calls that are no conversation: `--version`, `--help` and subcommands."""

from __future__ import annotations

from fake_claude import answers, cassette, flags, jsontext
from fake_claude.actions import FakeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fake_claude.actions import Play
    from fake_claude.call import Call

_HELP = """\
Usage: claude [options] [command] [prompt]

This is fake_claude, a stand-in for the Claude Code CLI that needs no account and no network.

Example:
  FAKE_CLAUDE_SCENARIO=rate_limit fake_claude -p hi --output-format json

Environment:
  FAKE_CLAUDE_SCENARIO       a scenario, or several with commas (`claude-record scenarios` lists them)
  FAKE_CLAUDE_CASSETTE       a cassette to replay instead
  FAKE_CLAUDE_STATE          a folder that remembers calls, positions and conversations
  FAKE_CLAUDE_SPEED          1 keeps recorded timing, 10 is ten times as fast; unset, nothing waits
  FAKE_CLAUDE_FLAGS          more flags to accept, such as "--new <value>; --newer"
  FAKE_CLAUDE_REPLY_TIMEOUT  seconds to wait for a callback's answer (30)
  FAKE_CLAUDE_SETTINGS       a JSON file with replies and rules

Options:
"""


def play(call: Call) -> Play[int]:
    _, rule = answers.rule_for(call, None) or (0, {})
    yield from answers.play_own_bytes(rule)
    if "help" in call.options or {"-h", "--help"} & set(call.line.subcommand):
        yield "out", (_HELP + "".join(f"  {entry.strip()}\n" for entry in flags.LISTED.split(";"))).encode()
        return int(rule.get("exit_code", 0))
    scenario = rule.get("scenario") or call.settings.get("answer", {}).get("scenario")
    logged_out = rule.get("exit_code") or scenario in ("not_logged_in", ["not_logged_in"])
    words = call.line.subcommand or ["--version"]
    books = ["commands_logged_out", "commands"] if logged_out else ["commands"]
    found = (each for name in books for each in cassette.builtin(name).recordings() if each.argv == words)
    if recording := next(found, None):
        frames = list(recording.frames(call.masks.restore))
        yield from ((frame.kind, frame.data) for frame in frames if frame.kind in ("out", "err"))
        return int(rule.get("exit_code", frames[-1].value))
    if "exit_code" in rule:
        return int(rule["exit_code"])
    shown = jsontext.to_text(jsontext.encode([call.masks.hide(word) for word in words]))
    raise FakeError(f"no answer for this subcommand. Record it, or give one: .when(argv={shown}, stdout=...)")
