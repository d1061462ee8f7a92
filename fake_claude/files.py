"""Replays a change to a file in the working folder."""

from __future__ import annotations

import os

from fake_claude import jsontext
from fake_claude.actions import FakeError
from fake_claude.inputs import digest
from fake_claude.secrets import REDACTED, fits_redacted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fake_claude.actions import Json
    from fake_claude.call import Call


def apply(call: Call, change: Json) -> None:
    """Write `text` to `path`, or delete it if `text` is None.

    `before`, if present, lists the digests that an existing file may have: anything else is someone's own work.
    """
    name, text = change.get("path"), change.get("text")
    if not isinstance(name, str) or not isinstance(text, str | None) or not isinstance(change.get("before", []), list):
        raise FakeError("a recorded file change is damaged. Record the cassette again.")
    try:
        path = _inside(call.cwd, name)
        if "before" in change and os.path.isfile(path):
            text = _checked_text(call, path, change)
        if text is not None:
            _write(path, jsontext.to_bytes(text), bool(change.get("executable")))
        elif os.path.isfile(path):
            _remove(path, _inside(call.cwd, str(change.get("emptied", name))))
    except (OSError, ValueError) as error:
        raise FakeError(f"cannot change {name!r} in {call.cwd}: {error}") from None


def _inside(cwd: str, name: str) -> str:
    root = os.path.realpath(cwd)
    path = os.path.realpath(os.path.join(root, name))
    if path == root or os.path.commonpath([root, path]) != root:
        raise FakeError(f"refusing to change {name!r}: it lies outside the working folder {cwd}")
    return path


def _checked_text(call: Call, path: str, change: Json) -> str | None:
    """What to put in place of an existing file."""
    with open(path, "rb") as file:
        current = jsontext.to_text(file.read())
    text: str | None = change.get("text")
    if text and REDACTED in text and REDACTED not in current:
        text = _with_secrets_of(current, text)
        if REDACTED in text and call.masks.secrets.hide(current) != current:
            raise FakeError(f"refusing to change {change['path']!r}: that would replace its secrets with {REDACTED}")
    if current != text and digest(jsontext.to_bytes(call.masks.hide_paths(current))) not in change["before"]:
        raise FakeError(
            f"refusing to change {change['path']!r}: its content is not what the recording started with. "
            "Restore the file, or record again."
        )
    return text


def _with_secrets_of(current: str, text: str) -> str:
    """A redacted line that the file already has keeps the file's own secret."""
    lines = current.split("\n")

    def own(line: str) -> str:
        return next((mine for mine in lines if fits_redacted(line, mine)), line)

    return "\n".join(own(line) if REDACTED in line and line != REDACTED else line for line in text.split("\n"))


def _remove(path: str, emptied: str) -> None:
    """`emptied` is the topmost folder that went with the file. Only empty folders are removed."""
    os.remove(path)
    while path.startswith(emptied + os.sep) and not os.listdir(path := os.path.dirname(path)):
        os.rmdir(path)


def _write(path: str, data: bytes, executable: bool) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    if executable:
        os.chmod(path, os.stat(path).st_mode | 0o111)
