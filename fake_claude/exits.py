"""Ends this process the way another one ended."""

from __future__ import annotations

import os
import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def die(code: int) -> NoReturn:
    """Exit with `code`, or by the signal `-code`. Nothing is flushed."""
    if code < 0 and -code in signal.valid_signals() and -code != signal.SIGSTOP:
        if code != -signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        os.kill(os.getpid(), -code)
    os._exit(code & 0xFF)  # tearing down the interpreter would add a tenth to a call of the fake
