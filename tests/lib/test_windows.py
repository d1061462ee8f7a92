"""What only Windows has: batch files, drives, and names that mean another."""

import ctypes
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import NPM_BATCH_FILE, WINDOWS, npm_install, run, stand_in

from claude_lib import ClaudeError, execute_one_shot
from claude_lib._agent.boundary import Boundary
from claude_lib._runtime import system

pytestmark = [pytest.mark.skipif(not WINDOWS, reason="only for Windows"), pytest.mark.usefixtures("work")]

ECHO = "result(json.dumps(sys.argv[1:]))"
ECHO_IN_NODE = 'console.log(JSON.stringify({type: "result", result: JSON.stringify(process.argv.slice(2))}))'
TEXT = 'a" & echo x>hit & "%PATH% ^ !x! | <\n안녕 \\'


def arguments(**options):
    return json.loads(execute_one_shot("hi", model=TEXT, **options)["result"])


@pytest.fixture
def npm(tmp_path, monkeypatch):
    """The folder of npm's commands, first on PATH."""
    (folder := tmp_path / "npm (é) & co").mkdir()
    monkeypatch.setenv("PATH", f"{folder};{os.environ['PATH']}")
    return folder


@pytest.mark.parametrize("name", ["claude", "claude.cmd", "{}/claude", "{}\\CLAUDE.CMD", "{}\\claude.cmd. "])
def test_npms_batch_file_is_read_and_not_run(npm, name):
    npm_install(npm, ECHO)
    assert f"--model={TEXT}" in arguments(cli_path=name.format(npm))
    assert os.listdir() == []


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize(
    "line", [r'endLocal & goto #_undefined_# 2>NUL || "%_prog%"  "%dp0%\lib\cli.js" %*', r'node "%~dp0\lib\cli.js" %*']
)
def test_an_older_release_is_given_to_node(npm, line):
    (npm / "lib").mkdir()
    (npm / "lib/cli.js").write_text(ECHO_IN_NODE)
    (npm / "claude.cmd").write_text(line)
    assert f"--model={TEXT}" in arguments()


@pytest.mark.parametrize("content", ["echo x>hit\nclaude.exe %*", NPM_BATCH_FILE.replace("claude.exe", "other.bat")])
def test_any_other_batch_file_is_refused(npm, content):
    (npm / "claude.cmd").write_text(content)
    with pytest.raises(ClaudeError, match=r"would pass through cmd\.exe") as raised:
        arguments()
    assert raised.value.reason == "not_executable"


def test_a_claude_exe_in_the_working_folder_is_not_run(work):
    stand_in(work / "claude", ECHO)
    with pytest.raises(ClaudeError) as raised:
        arguments(env={"PATH": ".;;work"})
    assert raised.value.reason == "not_installed"


def test_a_variable_is_changed_whatever_its_case(script, monkeypatch):
    monkeypatch.setenv("SECRET", "old")
    cli = script("result(os.environ.get('SECRET', 'gone'))")
    assert execute_one_shot("hi", cli_path=cli, env={"Secret": None})["result"] == "gone"


def test_a_command_line_past_the_limit_says_so(script):
    with pytest.raises(ClaudeError, match="32,766") as raised:
        execute_one_shot("hi", cli_path=script(ECHO), model="m" * 40_000)
    assert raised.value.reason == "cannot_start"


def test_a_crash_names_its_status(script):
    with pytest.raises(ClaudeError, match="ended with status 0xC0000005"):
        execute_one_shot("hi", cli_path=script(f"os._exit({ctypes.c_int32(0xC0000005).value})"))


def test_a_write_under_way_can_be_collected_as_garbage():
    code = """if True:
        import contextlib, gc
        from claude_lib._runtime.system import Pipe
        pipe = Pipe(is_ours_to_write=True)
        pipe.cycle = pipe
        gc.collect(0)  # the next collection clears what is younger first
        with contextlib.suppress(BlockingIOError):
            pipe.write(memoryview(b"unread"))
        pipe.close()
        del pipe
        gc.collect()
    """
    assert run(sys.executable, "-c", code).returncode == 0


def test_the_log_is_opened_so_that_no_write_lands_on_another_programs_line(work):
    import msvcrt

    import win32file

    with system.appending("log") as descriptor:
        (work / "log").write_bytes(b"theirs ")
        win32file.WriteFile(msvcrt.get_osfhandle(descriptor), b"ours")
    assert (work / "log").read_bytes() == b"theirs ours"


def objection(tool, **input):
    boundary = Boundary(folders=[os.getcwd()], read_only=[], hidden=[], home=str(Path.home()))
    return boundary.objection(tool, input, "")


@pytest.mark.parametrize("name", [r"..\a", r"~\a", "Q:a", r"Q:\a", r"\a", "/c/a", r"\\.\pipe\a", r"\\?\Q:\a"])
def test_a_path_outside_is_refused(name):
    assert "outside" in objection("Read", file_path=name)


def test_a_share_is_refused_without_a_look(monkeypatch):
    monkeypatch.setattr(os.path, "realpath", pytest.fail)
    assert "outside" in objection("Read", file_path="//host/share/a")


@pytest.mark.parametrize("name", [r".git\config", r".GIT. \config", ".mcp.json::$DATA", r".git::$INDEX_ALLOCATION\a"])
def test_each_name_of_a_protected_file_is_refused(name):
    assert "configures git" in objection("Write", file_path=name)


def test_a_pattern_may_not_climb():
    assert "'..'" in objection("Glob", pattern=r"*\..\..\*")


def test_a_path_inside_is_allowed_whatever_its_case():
    assert objection("Write", file_path=os.path.abspath("new/a.txt").swapcase()) is None
