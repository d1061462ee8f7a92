"""Runs a user's command with a launcher of ours as its `claude`."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from claude_replay import launcher
from claude_replay.intercept import ASKED_FOR, Trap
from claude_replay.recorder import RecordError
from claude_replay.shim import FORWARDED


def run(
    command: list[str], folder: Path, script: str, cli: str | None, meanwhile: Callable[[], None] = lambda: None
) -> int:
    """The command shares our streams, and gets our signals. Returns its exit code, or minus its signal."""
    trap = Trap(str(folder), known=[cli] if cli else [])
    trap.launcher = str(launcher.write(folder / "bin", script))
    env = {**os.environ, **trap.variables(os.environ, trap.launcher), "CLAUDE_LIB_CLI": trap.launcher}
    argv = trap.redirect(command, env)
    if argv[0] != command[0]:
        env[ASKED_FOR] = command[0]
    try:
        child = subprocess.Popen(argv, env=env)
    except OSError as error:
        raise RecordError(f"cannot run {command[0]}: {error.strerror}") from None

    def forward(number: int, frame: object) -> None:
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _in_foreground():
            child.send_signal(number)

    earlier = {number: signal.signal(number, forward) for number in FORWARDED}
    try:
        meanwhile()
        return child.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _in_foreground() -> bool:
    """Then the terminal has sent Ctrl-C to the command as well."""
    for descriptor in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
