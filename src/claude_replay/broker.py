"""The broker: every shim reports here, and is given to the backend that should answer it."""

import itertools
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self
from weakref import WeakValueDictionary

import fake_claude
from claude_lib._runtime import guardian
from claude_replay import system
from claude_replay.backend import Backend, Shim, Start
from claude_replay.calls import Call
from claude_replay.intercept import TICKET, TRIPWIRE
from claude_replay.server import Server, Socket
from fake_claude.errors import FakeError

_CURRENT = 0  # the route of the launcher that follows `Broker.backend`
_ROOTS = sorted({os.path.dirname(os.path.dirname(file)) for file in (fake_claude.__file__, __file__)})
_LAUNCHER = """\
import sys
sys.path += {roots!a}
from claude_replay.shim import main
main({address!a}, {route})
"""
_ESCAPED = (
    "the real CLI was started in a way that cannot be redirected, and was stopped before it reached an account. "
    "Have the program find `claude` on PATH, or give it the path in CLAUDE_LIB_CLI or `fake.path`."
)
_REFUSAL = b'HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\r\n{"message":"fake_claude: %s"}' % _ESCAPED.encode()


class Broker:
    """`launcher` is an executable named `claude`, whose calls go to whatever `backend` is at the time.

    Only this user can reach it. `tripwire` is the address that an escaped CLI is sent to.
    """

    def __init__(self, backend: Backend, inside: str | None = None) -> None:
        self.backend = backend
        self.pid = os.getpid()
        self._numbers = itertools.count(1)
        self._routes: dict[int, Backend] = {}
        self._launchers: dict[str, int] = {}
        self._expected: dict[str, tuple[Backend, Call]] = {}
        self._backends_by_pid: WeakValueDictionary[int, Backend] = WeakValueDictionary()
        self._office, self._tripwire = system.Office(self._attend, inside), Server(self._trip)
        self.folder, self.tripwire = self._office.folder, f"{self._tripwire.url}/{TRIPWIRE}"
        guardian.watch_folder(self.folder)
        self.launcher = self._write_launcher("bin", _CURRENT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.backend.close()
        self.close()

    def close(self) -> None:
        if self.pid == os.getpid():
            self._office.close()
            self._tripwire.close()
            shutil.rmtree(self.folder, ignore_errors=True)
            guardian.forget_if_gone(self.folder)

    def launcher_for(self, backend: Backend) -> str:
        """A new executable, whose calls always go to `backend`."""
        route = next(self._numbers)
        self._routes[route] = backend
        return self._write_launcher(f"bin-{route}", route)

    def is_launcher(self, path: str) -> bool:
        return path in self._launchers

    def repair(self) -> None:
        """Write the launcher again, if a test has deleted it."""
        if not os.access(self.launcher, os.X_OK):
            self._write_launcher("bin", _CURRENT)

    @contextmanager
    def expecting(self, launcher: str, argv: list[str], cwd: str, env: dict[str, str]) -> Iterator[tuple[str, Call]]:
        """Note a call that is about to start, so that it counts even if it is killed before its shim reports.

        Gives the call, and the ticket by which its shim claims it.
        """
        backend = self._routes.get(self._launchers[launcher], self.backend)
        ticket, call = f"{self.pid}-{next(self._numbers)}", backend.add_call(argv, cwd, env)
        self._expected[ticket] = backend, call
        try:
            yield ticket, call
        except (OSError, ValueError):  # it never started
            backend.calls.remove(call)
            raise

    def _write_launcher(self, folder: str, route: int) -> str:
        path = os.path.join(self.folder, folder, system.LAUNCHER_NAME)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        source = _LAUNCHER.format(address=self._office.address, roots=_ROOTS, route=route)
        system.write_program(path, self._office.python, source)
        self._launchers[path] = route
        return path

    def _attend(self, line: system.Line) -> None:
        """A shim tells its route and how it was started. An orphan tells only which shim left it."""
        shim = Shim(line)
        hello: Any = shim.channel.receive()
        match hello:
            case parent, None:  # by now another test may be running, whose end must not keep it waiting
                if backend := self._backends_by_pid.get(parent):
                    backend.attend(shim, None, None)
            case route, facts:
                start = Start(*facts)
                expected = self._expected.pop(start.env.pop(TICKET, ""), None)
                backend, call = expected or (self._routes.get(route, self.backend), None)
                self._backends_by_pid[start.pid] = backend
                backend.attend(shim, start, call)

    def _trip(self, socket: Socket) -> None:
        request = socket.makefile("rb", -1)
        head = b"".join(iter(lambda: request.readline().strip(), b"")).lower()
        if length := re.search(rb"content-length: *(\d+)", head):
            request.read(int(length[1]))
        if b"claude-cli/" in head:
            self.backend.errors.append(FakeError(_ESCAPED))
        socket.sendall(_REFUSAL)
