"""Replays a change to a file in the working folder."""

from __future__ import annotations

import os

from fake_claude import jsontext
from fake_claude.actions import FakeError
from fake_claude.inputs import digest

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
        if "before" in change:
            _check_untouched(call, path, change)
        if text is not None:
            _write(path, jsontext.to_bytes(text), bool(change.get("executable")))
        elif os.path.exists(path):
            os.remove(path)
    except (OSError, ValueError) as error:
        raise FakeError(f"cannot change {name!r} in {call.cwd}: {error}") from None


def _inside(cwd: str, name: str) -> str:
    root = os.path.realpath(cwd)
    path = os.path.realpath(os.path.join(root, name))
    if os.path.commonpath([root, path]) != root:
        raise FakeError(f"refusing to change {name!r}: it lies outside the working folder {cwd}")
    return path


def _check_untouched(call: Call, path: str, change: Json) -> None:
    if os.path.exists(path):
        with open(path, "rb") as file:
            current = jsontext.to_text(file.read())
        known = digest(jsontext.to_bytes(call.masks.hide_paths(current))) in change["before"]
        if not known and current != change.get("text"):
            raise FakeError(
                f"refusing to change {change['path']!r}: its content is not what the recording started with. "
                "Restore the file, or record again."
            )


def _write(path: str, data: bytes, executable: bool) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    if executable:
        os.chmod(path, os.stat(path).st_mode | 0o111)
