"""The engine: a call goes in and actions come out. It leaves pipes, signals and time to a player."""

from __future__ import annotations

from fake_claude import jsontext, rules
from fake_claude.actions import FAILURE_CODE, FAILURE_PREFIX, SIGINT, Exit, FakeError, Refusal, Signal
from fake_claude.cassette import Cassette
from fake_claude.client import Client
from fake_claude.flags import CommandLine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fake_claude.actions import Play
    from fake_claude.call import Call


def run(call: Call) -> Play[int]:
    code = yield from _guarded(call)
    call.note(exit_code=code)
    return code


def _guarded(call: Call) -> Play[int]:
    try:
        return (yield from _serve(call))
    except Exit as end:
        return end.code
    except Signal as signal:
        call.note(signal=signal.number)
        return 0 if signal.number == SIGINT else 128 + signal.number
    except Refusal as refusal:
        yield "err", jsontext.to_bytes(f"{refusal}\n")
        return 1
    except (FakeError, OSError) as error:
        call.note(error=str(error))
        yield "err", failure_message(error)
        return FAILURE_CODE


def failure_message(error: Exception) -> bytes:
    return f"{FAILURE_PREFIX}{error}\n".encode("utf-8", "backslashreplace")


def _serve(call: Call) -> Play[int]:
    if call.line.is_command:
        return (yield from _command(call))
    if call.stdout_is_terminal and "print" not in call.options:
        raise FakeError("this call would start the interactive CLI, which the fake does not act out. Add -p.")
    client = Client(call)
    return (yield from _replay(call, client) if "cassette" in call.settings else _act(call, client))


def _command(call: Call) -> Play[int]:
    from fake_claude import answers, commands

    call.line.check()
    if "cassette" in call.settings and not answers.rule_for(call, None):
        from fake_claude.replay import Replay

        try:
            replay = Replay(call, Client(call), _cassette(call))
        except FakeError:  # `--version` and its like work with no cassette too
            pass
        else:
            if replay.knows_command():
                return (yield from replay.play_command())
    return (yield from commands.play(call))


def _act(call: Call, client: Client) -> Play[int]:
    from fake_claude.stage import Stage

    _check_flags(call)
    for warning in rules.warnings(call.options):
        yield "err", jsontext.to_bytes(f"{warning}\n")
    stage = Stage(call, client)
    prompt = None if call.line.streams_input else (yield from client.read_text())
    yield from stage.open()
    _check_prompt(call, prompt)
    return (yield from stage.converse())


def _replay(call: Call, client: Client) -> Play[int]:
    from fake_claude.replay import Replay

    prompt = None if call.line.streams_input else (yield from client.read_text())
    try:
        _check_flags(call)
        _check_prompt(call, prompt)
    except Refusal as refusal:
        if not _was_recorded(call):
            raise refusal from None
    return (yield from Replay(call, client, _cassette(call)).converse())


def _check_flags(call: Call) -> None:
    call.line.check()
    rules.check_options(call.options, call.cwd)


def _check_prompt(call: Call, prompt: str | None) -> None:
    if prompt is not None:
        rules.check_prompt(prompt)
    rules.check_output(call.options)


def _was_recorded(call: Call) -> bool:
    """A recording of the very same flags outranks our rules: it may come from a CLI with other ones."""

    def form(argv: list[str]) -> object:
        options = CommandLine(argv).options
        return sorted(options), options.get("input_format"), options.get("output_format")

    try:
        return any(form(recording.argv) == form(call.argv) for recording in _cassette(call).recordings())
    except FakeError:
        return False


def _cassette(call: Call) -> Cassette:
    path = call.settings["cassette"]
    default = f"To record it, run: claude-record capture {path} -- YOUR_COMMAND"
    cassette = Cassette(path, call.settings.get("remedy", default))
    if cassette.header.get("origin") == "stub API":
        cassette.remedy += "\nIt was recorded against the stub API: add that option, or the run goes to your account."
    return cassette
