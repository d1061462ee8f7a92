"""Plays the engine's actions as a real process, with real pipes and signals."""

from __future__ import annotations

import os
import select
import signal
import sys
import time

from fake_claude import engine, settings
from fake_claude.actions import FAILURE_CODE, FakeError, Signal
from fake_claude.call import Call
from fake_claude.exits import die
from fake_claude.state import FolderState, State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from fake_claude.actions import Json

_CHECK_SECONDS = 0.2
_UNHEARD_SECONDS = 10


def main(settings_path: str | None = None) -> NoReturn:
    signals = _Signals()
    try:
        chosen = settings.load(settings_path, os.environ)
        state = FolderState(chosen["state"]) if "state" in chosen else State()
        terminals = os.isatty(0), os.isatty(1)
        call = Call(sys.argv[1:], dict(os.environ), os.getcwd(), chosen, state, time.monotonic, terminals)
        code = Player(call, signals).play()
    except Signal as early:
        code = 128 + early.number
    except (FakeError, OSError) as error:
        os.write(2, engine.failure_message(error))
        code = FAILURE_CODE
    die(code)


class _Signals:
    """Holds a signal back until the engine next waits, so that what follows does not depend on how far it had got.

    A write to a full pipe never reaches a wait, so a timer ends the holding.
    """

    def __init__(self) -> None:
        self._held = 0
        self._waiting = False
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._arrive)
        signal.signal(signal.SIGALRM, lambda number, frame: self._deliver())

    def select(self, descriptors: list[int], seconds: float) -> list[int]:
        self._waiting = True
        try:
            self._deliver()
            return select.select(descriptors, [], [], seconds)[0]
        finally:
            self._waiting = False

    def _arrive(self, number: int, frame: object) -> None:
        self._held = number
        if self._waiting:
            self._deliver()
        signal.setitimer(signal.ITIMER_REAL, _CHECK_SECONDS)

    def _deliver(self) -> None:
        number, self._held = self._held, 0
        if number:
            raise Signal(number)


class Player:
    def __init__(self, call: Call, signals: _Signals) -> None:
        self._call, self._signals = call, signals
        self._owner: int = call.settings.get("owner", os.getppid())
        self._started = time.monotonic()

    def play(self) -> int:
        actions = engine.run(self._call)
        resume: Any = actions.send
        outcome: object = None
        while True:
            try:
                name, *arguments = resume(outcome)
                resume, outcome = actions.send, getattr(self, name)(*arguments)
            except StopIteration as end:
                return int(end.value)
            except (Signal, FakeError) as error:
                resume, outcome = actions.throw, error

    def out(self, data: bytes, descriptor: int = 1) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(descriptor, rest) :]
            except BlockingIOError:  # Node.js hands its children non-blocking pipes
                select.select([], [descriptor], [])
            except BrokenPipeError:
                return

    def err(self, data: bytes) -> None:
        self.out(data, 2)

    def read(self, seconds: float) -> bytes | None:
        try:
            return os.read(0, 2**16) if self._wait([0], seconds) else None
        except OSError:  # a closed stdin reads as an empty one
            return b""

    def pause(self, seconds: float) -> None:
        self._wait([], seconds)

    def file(self, change: Json) -> None:
        from fake_claude import files

        files.apply(self._call, change)

    def ignore_sigterm(self) -> None:
        signal.signal(signal.SIGTERM, lambda number, frame: self._call.note(signal=number))

    def orphan(self) -> None:
        if os.fork() == 0:
            try:
                os.setsid()
                os.close(0)
                self.pause(self._call.settings.get("hang_cap", float("inf")))
            finally:
                os._exit(0)

    def _wait(self, descriptors: list[int], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self._signals.select(descriptors, min(max(deadline - time.monotonic(), 0), _CHECK_SECONDS)):
            if time.monotonic() >= deadline:
                return False
            if self._is_abandoned():
                os._exit(FAILURE_CODE)
        return True

    def _is_abandoned(self) -> bool:
        """Whether the run that started us is over. Behind a wrapper, only a broken stdout may tell."""
        try:
            os.kill(self._owner, 0)
        except ProcessLookupError:
            return True
        except PermissionError:
            pass
        if "owner" in self._call.settings:
            return not self._call.state.counted("calls")
        watch = select.poll()
        watch.register(1, 0)
        return time.monotonic() - self._started > _UNHEARD_SECONDS and bool(watch.poll(0))
