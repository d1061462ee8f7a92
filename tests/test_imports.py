"""The direction of imports, and what a start costs."""

import ast
import re
import sys
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pinned
import pytest
from helpers import run

PACKAGES = {"claude_lib": "src/claude_lib", "fake_claude": "fake_claude", "claude_replay": "src/claude_replay"}
POSIX_ONLY = re.compile(
    r"(import|from) (fcntl|grp|posix|pty|pwd|resource|select|signal|termios)\b|start_new_session|clock_gettime"
    r"|os\.(fork|get[gs]id|getpgid|gete?uid|kill|killpg|register_at_fork|setsid)\("
)


def imports_of(package):
    nodes = [
        node
        for path in (pinned.ROOT / PACKAGES[package]).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
    ]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {package}


def test_the_direction_of_imports():
    assert imports_of("fake_claude") == set()
    assert imports_of("claude_lib") == {
        "click",
        "psutil",
        "pydantic",
        "pydantic_core",
        "jsonschema",
        "tqdm",
        "typing_extensions",
        "yaml",
    }
    assert imports_of("claude_replay") == {"claude_lib", "fake_claude", "click", "psutil", "pytest"}


def import_graph(folder):
    """Each module of the package in `folder`, and those of its modules that it imports, in functions too."""
    paths = {
        ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in folder.rglob("*.py")
    }
    return {module: set(imported_by(module, path, paths)) & paths.keys() for module, path in paths.items()}


def imported_by(module, path, modules):
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names = (f"{source}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else source for name in names)


def between_subpackages(graph):
    """The graph with each subpackage as one node. A top-level module stays a node of its own."""

    def node_of(module):
        return ".".join(module.split(".")[:2])

    merged = {node_of(module): set() for module in graph}
    for module, imported in graph.items():
        merged[node_of(module)] |= set(map(node_of, imported)) - {node_of(module)}
    return merged


def circle_in(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


@pytest.mark.parametrize("package", PACKAGES)
def test_no_circle_between_modules(package):
    assert circle_in(import_graph(pinned.ROOT / PACKAGES[package])) == []


@pytest.mark.parametrize("package", PACKAGES)
def test_no_circle_between_subpackages(package):
    assert circle_in(between_subpackages(import_graph(pinned.ROOT / PACKAGES[package]))) == []


def test_a_circle_is_found_in_a_function_and_through_other_modules(tmp_path):
    sources = {"a/one": "def late():\n    from ..b import one", "a/two": "", "b/one": "", "b/two": "import top.a.two"}
    for name, source in sources.items():
        (path := tmp_path / f"top/{name}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    graph = import_graph(tmp_path / "top")
    assert circle_in(graph) == []
    assert set(circle_in(between_subpackages(graph))) == {"top.a", "top.b"}


def test_one_module_holds_what_depends_on_the_system():
    folder = pinned.ROOT / PACKAGES["claude_lib"]
    found = {path.name for path in folder.rglob("*.py") if POSIX_ONLY.search(path.read_text())}
    assert found == {"posix.py"}


def loaded(*argv):
    return {line.rpartition("|")[2].strip() for line in run(*argv).stderr.decode().splitlines()}


def test_the_shim_starts_lightly(fake_claude):
    python = sys.executable, "-IS", "-X", "importtime"
    modules = loaded(*python, fake_claude().path, "-p", "Hello") - loaded(*python, "-c", "import os")
    assert {name for name in modules if name not in sys.stdlib_module_names} == {
        "claude_replay",
        "claude_replay.shim",
        "fake_claude",
        "fake_claude.console",
        "fake_claude.posix",
    }
    assert modules & sys.stdlib_module_names <= {"_socket", "select", "time", "marshal"}


def test_the_plugin_uses_no_private_name_of_pytest():
    sources = [path.read_text() for path in (pinned.ROOT / PACKAGES["claude_replay"] / "plugin").glob("*.py")]
    assert set(re.findall(r"\b(?!self\b|claude_lib)\w+\.(_[a-z]\w*)", "".join(sources))) == {"_replace"}


def test_the_library_imports_lightly():
    modules = loaded(
        sys.executable, "-S", "-X", "importtime", "-c", f"import sys; sys.path += {sys.path}; import claude_lib"
    )
    assert "claude_lib._runtime.call" in modules
    assert not modules & {"click", "psutil", "pydantic", "tqdm"}
    assert not modules & {"asyncio", "dataclasses", "inspect", "logging", "sqlite3", "tempfile"}


@pytest.mark.parametrize(
    ("command", "unneeded"), [("capture", "fake_claude.engine"), ("replay", "claude_replay.record.recorder")]
)
def test_a_command_loads_only_its_own_parts(command, unneeded):
    modules = loaded(sys.executable, "-Ximporttime", "-c", "import claude_replay.command as c; c.main()", command)
    assert "claude_replay.broker" in modules
    assert not modules & {"http.server", "claude_replay.drift.check", unneeded}
