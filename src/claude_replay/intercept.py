"""Sends every start of the real CLI to a launcher of ours, however it is spelled.

Child Pythons load this file through `sitecustomize`, also those of other environments. So it imports
only the standard library, and runs on Python 3.9.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

ASKED_FOR = "CLAUDE_RECORD_ASKED_FOR"
_TARGET = "CLAUDE_REPLAY_LAUNCHER"
_SITE = "claude-replay-site"
_REAL_PATH = re.compile(r"(?:^|/)claude(?:\.exe)?$|/claude-code/cli\.m?js$|/claude/versions/[^/]+$")
_SHELL_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\\.|[^\s;&|()<>`"'\\])+""")
_QUOTED_PATH = re.compile(r"""[^\s;&|()<>`"'=:]*/claude(?![\w./-])""")
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
_SITECUSTOMIZE = """\
import importlib.machinery, importlib.util, os, sys
def load(spec):
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
if sys.version_info >= (3, 9) and os.environ.get({target!r}):
    trap = load(importlib.util.spec_from_file_location("claude_replay_intercept", {source!r})).Trap(*{arguments!r})
    trap.launcher = os.environ[{target!r}]
    trap.patch(setattr)
others = [path for path in sys.path if os.path.basename(path) != {site!r}]
hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
if hidden:
    load(hidden)
"""
_local = threading.local()


@contextmanager
def bypassed() -> Iterator[None]:
    """Let this thread start the real CLI."""
    _local.bypassed = True
    try:
        yield
    finally:
        _local.bypassed = False


def original_env(env: Mapping[str, str]) -> dict[str, str]:
    """`env` without the trap, so that a real CLI's own children are left alone."""
    ours = os.path.dirname(env.get(_TARGET, "")) or None
    plain = {
        name: value for name, value in env.items() if name not in (_TARGET, ASKED_FOR) and value != env.get(_TARGET)
    }
    for name in plain.keys() & {"PATH", "PYTHONPATH"}:
        folders = [each for each in plain[name].split(os.pathsep) if each != ours and os.path.basename(each) != _SITE]
        plain[name] = os.pathsep.join(folders)
    return {name: value for name, value in plain.items() if value or name != "PYTHONPATH"}


class Trap:
    """While `launcher` is set, it runs in place of the real CLI.

    The real CLI is any file named `claude`, the npm package's `cli.js`, or one of `known`. A stand-in is
    none of that: it is a file that was made in a temporary folder after `since`.
    """

    def __init__(self, folder: str, known: Sequence[str] = (), since: float = 0) -> None:
        self.launcher: str | None = None
        self._known = {os.path.realpath(path) for path in known}
        self._temp: tuple[str, ...] = (os.path.realpath(tempfile.gettempdir()) + os.sep,)
        self._since = since or time.time()
        self._site = os.path.join(folder, _SITE)
        if not os.path.isdir(self._site):
            os.makedirs(self._site)
            facts = {"target": _TARGET, "source": __file__, "site": _SITE}
            with open(os.path.join(self._site, "sitecustomize.py"), "w", encoding="utf-8") as file:
                file.write(_SITECUSTOMIZE.format(arguments=(folder, list(known), self._since), **facts))

    def variables(self, env: Mapping[str, str], launcher: str) -> dict[str, str]:
        """What to add to `env` so that a child, and its children, find `launcher` as `claude`."""
        plain = original_env({**env, _TARGET: env.get(_TARGET, launcher)})
        path = plain.get("PATH", os.defpath)
        first = shutil.which("claude", path=path)
        return {
            "PATH": path if first and self.is_stand_in(first) else os.path.dirname(launcher) + os.pathsep + path,
            "PYTHONPATH": os.pathsep.join(filter(None, [self._site, plain.get("PYTHONPATH")])),
            _TARGET: launcher,
        }

    def add_temp_folder(self, path: str) -> None:
        self._temp += (os.path.realpath(path) + os.sep,)

    def is_stand_in(self, path: str) -> bool:
        real = os.path.realpath(path)
        with suppress(OSError):
            return real not in self._known and real.startswith(self._temp) and os.stat(real).st_ctime > self._since
        return False

    def patch(self, assign: Callable[[Any, str, Any], None]) -> None:
        popen, system = subprocess.Popen.__init__, os.system

        def start(process: Any, args: Any, *positional: Any, **options: Any) -> None:
            if self._is_set():
                args, options = self._redirect_popen(args, options)
            popen(process, args, *positional, **options)

        def run_in_shell(command: Any) -> int:
            if not self._is_set():
                return system(command)
            path = shlex.quote(self.variables(os.environ, self._launcher)["PATH"])
            return system(f"PATH={path}; {self._shell(os.fsdecode(command), None)}")

        assign(subprocess.Popen, "__init__", start)
        assign(os, "system", run_in_shell)
        for name in ("execv", "execve", "posix_spawn", "posix_spawnp"):
            assign(os, name, self._by_path(getattr(os, name)))

    def redirect(self, argv: Sequence[Any], env: Mapping[str, str], cwd: Any = None) -> list[str]:
        words = [os.fsdecode(word) for word in argv]
        if self._is_real(self._locate(words[0], env), cwd):
            return [self._launcher, *words[1:]]
        program = os.path.basename(words[0])
        if program in ("node", "bun") and words[1:] and self._is_real(words[1], cwd):
            return [self._launcher, *words[2:]]
        for index, word in enumerate(words[1:], 1):
            if re.fullmatch(r"-\w*c\w*", words[index - 1]) and _SHELLS & set(map(os.path.basename, words[:index])):
                words[index] = self._shell(word, cwd)
            elif self._is_real_file(word, cwd):
                words[index] = self._launcher
        return words

    @property
    def _launcher(self) -> str:
        return self.launcher or ""

    def _is_set(self) -> bool:
        return self.launcher is not None and not getattr(_local, "bypassed", False)

    def _redirect_popen(self, args: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        env = self._with_variables(os.environ if options.get("env") is None else options["env"])
        words, cwd = [args] if isinstance(args, (str, bytes, os.PathLike)) else list(args), options.get("cwd")
        if not words:
            return args, options
        if options.get("shell"):
            new: list[Any] = [self._shell(os.fsdecode(words[0]), cwd), *words[1:]]
        else:
            program = os.fsdecode(options.get("executable") or words[0])
            new = self.redirect([program, *words[1:]], env, cwd)
            if new[0] == program:
                new[0] = os.fsdecode(words[0])
            else:
                options, env = {**options, "executable": None}, {**env, ASKED_FOR: program}
        changed = list(map(os.fsdecode, new)) != list(map(os.fsdecode, words))
        return new if changed else args, {**options, "env": env}

    def _with_variables(self, given: Mapping[Any, Any]) -> dict[str, str]:
        env = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
        return {**env, **self.variables(env, self._launcher)}

    def _by_path(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def start(path: Any, argv: Sequence[Any], *rest: Any, **options: Any) -> Any:
            if self._is_set() and not isinstance(path, int):
                new = self.redirect([path, *argv[1:]], os.environ)
                path, argv = new[0], [argv[0], *new[1:]]
                rest = tuple(self._with_variables(env) if isinstance(env, Mapping) else env for env in rest)
            return original(path, argv, *rest, **options)

        return start

    def _shell(self, command: str, cwd: Any) -> str:
        def replace(found: re.Match[str]) -> str:
            with suppress(ValueError):
                word = os.path.expanduser(os.path.expandvars(shlex.split(found[0])[0]))
                is_command = found.string[: found.start()].rstrip()[-1:] in ";&|(`"
                if "/" in word and (self._is_real(word, cwd) if is_command else self._is_real_file(word, cwd)):
                    return shlex.quote(self._launcher)
            return _QUOTED_PATH.sub(replace_within, found[0])  # as in "$(/path/claude)" or sh -c '/path/claude'

        def replace_within(found: re.Match[str]) -> str:
            return self._launcher if self._is_real_file(found[0], cwd) else found[0]

        return _SHELL_WORD.sub(replace, command).replace(
            f"node {shlex.quote(self._launcher)}", shlex.quote(self._launcher)
        )

    def _locate(self, program: str, env: Mapping[str, str]) -> str:
        if "/" in program or not (program == "claude" or self._known):
            return program
        return shutil.which(program, path=env.get("PATH", os.defpath)) or program

    def _is_real(self, program: str, cwd: Any) -> bool:
        """A path need not exist: where tests replay, the CLI is often not installed."""
        path = os.path.join(os.fsdecode(cwd or ""), program) if "/" in program else program
        real = os.path.realpath(path)
        named = _REAL_PATH.search(path) or _REAL_PATH.search(real) or real in self._known
        return bool(named) and ("/" not in path or not self.is_stand_in(path))

    def _is_real_file(self, word: str, cwd: Any) -> bool:
        """For an argument, which may as well be a prompt or a folder."""
        path = os.path.join(os.fsdecode(cwd or ""), word)
        return "/" in word and os.path.isfile(path) and os.access(path, os.X_OK) and self._is_real(word, cwd)
