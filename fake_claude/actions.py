"""What passes between the engine and a player.

The engine is a generator of actions, each a tuple that names a player's method and its arguments:

    ("out", data), ("err", data)   write to stdout or stderr
    ("read", seconds)              is sent stdin's next bytes: b"" at its end, None when time is up
    ("pause", seconds)             wait
    ("file", change)               change a file in the working folder
    ("ignore_sigterm",)            from now on only SIGKILL ends the process
    ("orphan",)                    leave a child behind that holds stdout open

It returns the exit code, or minus a signal to die by. A player throws `Signal` in when one arrives.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any, TypeAlias, TypeVar

    T = TypeVar("T")
    Json: TypeAlias = dict[str, Any]
    Play: TypeAlias = Generator[tuple[Any, ...], Any, T]

FAILURE_CODE = 96
FAILURE_PREFIX = "fake_claude: "
SIGINT, SIGKILL, SIGTERM = 2, 9, 15


class FakeError(Exception):
    """A failure of the fake's own. The message gives the cause and the remedy."""


class Refusal(Exception):
    """A call that the real CLI refuses too: this message on stderr, and exit code 1."""


class Exit(Exception):
    """Ends the call at once."""

    def __init__(self, code: int) -> None:
        self.code = code


class Interrupted(Exception):
    """The client has interrupted the turn."""


class Signal(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number
