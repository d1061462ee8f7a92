"""One run of a program against one scenario, and what could be seen of it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from claude_lib._runtime import drivers, system
from claude_lib._runtime.process import Child
from claude_lib._runtime.steps import Steps
from claude_replay.backend import Shim, Start
from claude_replay.broker import Broker
from claude_replay.calls import Call
from claude_replay.commands import wrapped
from claude_replay.fake_backend import FakeBackend
from claude_replay.system import command_for
from fake_claude import environment, jsontext
from fake_claude.actions import STDERR, STDOUT
from fake_claude.engine import Fake
from fake_claude.errors import FakeError
from fake_claude.scenarios.answer import Answer
from fake_claude.scenarios.script import Script
from fake_claude.state import State

_SECONDS_TO_DIE = 1  # for a CLI that was signalled just before the program's exit
_MAX_OUTPUT_BYTES = 2**26


@dataclass(frozen=True)
class Trial:
    scenario: str
    reply: str | None
    exit_code: int | None  # None if it had to be killed
    stdout: str
    stderr: str
    calls: list[Call]
    cli_stdout: str
    cli_stderr: str
    left_the_cli_running: bool


def try_scenario(command: Sequence[str], scenario: str, reply: str | None, timeout: float) -> Trial:
    """Raises FakeError if the fake could not do its part, or was bypassed."""
    script = Script(Answer(scenario, reply))
    backend = _Watched(Fake(environment.settings_from(os.environ), State(), script))
    with Broker(backend) as broker:
        argv, env = wrapped.prepare(command, broker)
        env.setdefault("CLAUDE_LIB_HOME", broker.folder)  # these calls do not belong in the user's log
        try:
            program = Child(command_for(argv, env), env, os.getcwd())
        except OSError as error:
            raise FakeError(f"cannot run {command[0]}: {error.strerror}") from None
        try:
            stdout = drivers.run(_output_of(program, timeout))
            exit_code = program.exit_code
            is_left = exit_code is not None and not backend.wait_until_idle(_SECONDS_TO_DIE)
        finally:
            program.kill()
    if backend.errors:
        raise FakeError(f"in the scenario {scenario}: {backend.errors[0]}")
    stdout, stderr = (text.replace("\r\n", "\n") for text in (stdout, program.stderr))
    cli_stdout, cli_stderr = (jsontext.to_text(backend.printed[stream]) for stream in (STDOUT, STDERR))
    return Trial(scenario, reply, exit_code, stdout, stderr, backend.calls, cli_stdout, cli_stderr, is_left)


def _output_of(program: Child, timeout: float) -> Steps[str]:
    program.close_input()
    output, deadline = bytearray(), system.monotonic() + timeout
    while (data := program.read()) is not None and (left := deadline - system.monotonic()) > 0:
        output += data[: _MAX_OUTPUT_BYTES - len(output)]
        yield program.wait(0 if data else left)
    return jsontext.to_text(output)


class _Watched(FakeBackend):
    """Keeps what the fake printed, and knows which of its calls still run."""

    def __init__(self, fake: Fake) -> None:
        super().__init__(fake)
        self.printed = {STDOUT: bytearray(), STDERR: bytearray()}
        self._answered: list[Shim] = []

    def answer(self, shim: Shim, start: Start, call: Call) -> None:
        self._answered.append(shim)
        shim.on_write = lambda descriptor, data: self.printed[descriptor].extend(data)
        super().answer(shim, start, call)

    def wait_until_idle(self, seconds: float) -> bool:
        return all(shim.is_done.wait(seconds) for shim in self._answered)
