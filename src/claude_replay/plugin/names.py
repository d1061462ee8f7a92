"""Where the cassette of a test, a fixture or an import lies."""

import hashlib
import re
from pathlib import Path

import pytest

_MAX_NAME_BYTES = 100
_UNSAFE = re.compile(r"[^\w.\[\]@=+-]+")


def folder_for(source: Path, root: Path, shared: Path | None) -> str:
    """`shared` mirrors the tree below `root`, so that test files of the same name stay apart."""
    if shared and source.is_relative_to(root):
        return str(shared / source.relative_to(root).with_suffix(""))
    return str(source.parent / "cassettes" / source.stem)


def qualified_name(node: pytest.Item | pytest.Collector) -> str:
    """A node's name within its file, such as `TestClass.test_it[case]`."""
    parent = node.parent
    return f"{qualified_name(parent)}.{node.name}" if isinstance(parent, pytest.Class) else node.name


def file_name(name: str) -> str:
    """A digest keeps names distinct that were changed or cut, or that some disks would not tell apart by case."""
    safe, case = name if name.isidentifier() else _UNSAFE.sub("_", name), name.partition("[")[2]
    data = safe.encode()
    if safe == name and len(data) <= _MAX_NAME_BYTES and case == case.lower():
        return f"{name}.jsonl"
    digest = hashlib.sha256(name.encode("utf-8", "surrogatepass")).hexdigest()[:10]
    return f"{data[:_MAX_NAME_BYTES].decode('utf-8', 'ignore')}-{digest}.jsonl"
