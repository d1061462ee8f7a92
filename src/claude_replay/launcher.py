"""Small scripts named `claude` that start the fake or the recording shim."""

import os
import shlex
import sys
from pathlib import Path

import fake_claude

_CODE = "import sys; sys.path += {roots!a}; from {module} import main; main({argument!a})"


def for_fake(settings_file: Path) -> str:
    return _script("fake_claude.player", str(settings_file))


def for_recorder(socket_path: str) -> str:
    return _script("claude_replay.shim", socket_path)


def write(folder: Path, script: str) -> Path:
    """Make `folder/claude`, or replace it while it may be running."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".claude-{os.urandom(4).hex()}"
    draft.write_bytes(os.fsencode(script))
    draft.chmod(0o755)
    return draft.replace(folder / "claude")


def _script(module: str, argument: str) -> str:
    """`-I -S` skips site-packages and the user's Python settings, which would double the time to start."""
    roots = sorted({str(Path(file).parent.parent) for file in (fake_claude.__file__, __file__)})
    code = _CODE.format(roots=roots, module=module, argument=argument)
    return f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", "-X", "utf8", "-c", code])} "$@"\n'
