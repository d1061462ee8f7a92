"""Finds a program on Windows, such that its arguments never pass through cmd.exe.

Windows gives a batch file's command line to cmd.exe, which would act on a `&` or a `%` in it. So of npm's `claude.cmd`
we only read what it would start.
"""

import errno
import os
import re
from collections.abc import Iterator, Mapping, Sequence

_PROGRAMS, _BATCH_FILES, _SCRIPTS = (".exe", ".com"), (".cmd", ".bat"), (".js", ".mjs", ".cjs")
# npm, pnpm and yarn all end their file with the target, as seen from the file's folder, and then all arguments.
_TARGET = re.compile(r'"%(?:dp0%|~dp0)\\?([^"%]+)"\s+%\*')
_NOT_FOR_CMD = "its arguments would pass through cmd.exe. Name claude.exe, or the claude.cmd that npm installs"


def command_for(argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """`argv`, beginning with the path of a true program. Raises OSError, which names `argv[0]`."""
    path = find_program(argv[0], env)
    if path is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), argv[0])
    target = _target_of(path) if path.lower().endswith(_BATCH_FILES) else path
    if target.lower().endswith(_PROGRAMS):
        return [target, *argv[1:]]
    if not target.lower().endswith(_SCRIPTS):
        cause = _NOT_FOR_CMD if path.lower().endswith(_BATCH_FILES) else "it is no Windows program"
        raise PermissionError(errno.EACCES, cause, argv[0])
    if node := find_program(os.path.join(os.path.dirname(path), "node.exe"), env) or find_program("node.exe", env):
        return [node, target, *argv[1:]]
    raise FileNotFoundError(errno.ENOENT, "it needs node.exe, which is not on PATH", argv[0])


def find_program(name: str, env: Mapping[str, str]) -> str | None:
    """Unlike Windows, this never looks for a bare name in the working folder, which may be anyone's."""
    return next(filter(os.path.isfile, _candidates(name, env)), None)


def needs_cmd(path: str) -> bool:
    """Whether it is a batch file that does more than start a program or a script."""
    return path.lower().endswith(_BATCH_FILES) and not _target_of(path).lower().endswith((*_PROGRAMS, *_SCRIPTS))


def _candidates(name: str, env: Mapping[str, str]) -> Iterator[str]:
    suffixes = [*_PROGRAMS, *_BATCH_FILES]
    if os.path.basename(name) != name:
        yield from (os.path.abspath(name + suffix) for suffix in [*suffixes, ""])
        return
    if name.lower().endswith((*suffixes, *_SCRIPTS)):
        suffixes = [""]
    folders = (folder.strip('"') for folder in env.get("PATH", "").split(os.pathsep))
    for folder in filter(os.path.isabs, folders):
        yield from (os.path.abspath(os.path.join(folder, name + suffix)) for suffix in suffixes)


def _target_of(batch_file: str) -> str:
    """What a package manager's batch file starts. Of any other, its own path."""
    with open(batch_file, encoding="utf-8", errors="replace") as file:
        targets = _TARGET.findall(file.read())
    return os.path.abspath(os.path.join(os.path.dirname(batch_file), targets[-1])) if targets else batch_file
