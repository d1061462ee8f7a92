"""The broker serves whatever the test does meanwhile, and `fake.calls` says what happened."""

import multiprocessing
import os
import signal
import stat
import subprocess
from pathlib import Path

import pinned
import pytest
from helpers import (
    SIGKILL,
    STREAM,
    WINDOWS,
    Live,
    eventually,
    is_running,
    needs_fork,
    needs_real_cli,
    needs_sh,
    needs_signals,
    needs_uvloop,
    posix_only,
    run,
    user,
)

from claude_lib import execute_one_shot

CALLS = """
def test_it(fake_claude{fixtures}):
    fake = fake_claude(reply="fake")
    assert os.system("claude -p one <" + os.devnull) == 0  # blocks the whole thread
    assert execute_one_shot("two")["result"] == "fake"
    assert [call.prompt for call in fake.calls] == ["one", "two"]
"""
SURROUNDINGS = {
    "gevent": ("from gevent import monkey; monkey.patch_all()", "", []),
    "freezegun": ("import freezegun; freezegun.freeze_time('2020-01-01').start()", "", []),
    "default timeout": ("import socket; socket.setdefaulttimeout(0.000001)", "", []),
    "pyfakefs": ("", ", fs", ["-p", "pyfakefs.pytest_plugin"]),
    "pytest-socket": ("", "", ["-p", "pytest_socket", "--disable-socket"]),
    "xdist": ("", "", ["-p", "xdist", "-n1"]),
    "forked": ("", "", ["-p", "forked_on_new_pytest", "--forked", "--claude-replay"]),
}


FORKED = pytest.param("forked", marks=needs_fork)


@pytest.mark.parametrize("name", [FORKED if name == "forked" else name for name in SURROUNDINGS])
def test_the_broker_serves_under(project, name):
    conftest, fixtures, flags = SURROUNDINGS[name]
    (project.root / "conftest.py").write_text(conftest)
    project.write(CALLS.format(fixtures=fixtures))
    project.run(*flags, passed=1)


@needs_real_cli
@pytest.mark.parametrize("name", ["gevent", "freezegun", "pytest-socket", FORKED])
def test_the_real_cli_is_recorded_under(project, monkeypatch, name):
    conftest, _, flags = SURROUNDINGS[name]
    (project.root / "conftest.py").write_text(conftest)
    (project.root / "stub.json").write_text('[{"text": "stub"}]')
    monkeypatch.setenv("CLAUDE_RECORD_CLI", pinned.CLI)
    project.write("def test_it(): assert execute_one_shot('hi')['result'] == 'stub'")
    assert "1 recorded" in project.run(*flags, "--claude-record", "--claude-stub-api=stub.json", passed=1)
    assert "1 replayed" in project.run(*flags, "--claude-replay", passed=1)


@needs_uvloop
def test_uvloop_finds_the_fake_by_name(project):
    project.write("""
    import uvloop
    async def call():
        return await (await asyncio.create_subprocess_exec("claude", "-p", "hi", stdin=-3, stdout=-1)).communicate()
    def test_it(fake_claude):
        fake_claude(reply="fake")
        assert uvloop.run(call())[0] == b"fake\\n"
    """)
    project.run(passed=1)


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("in_process", [False, True])
def test_a_forked_copy_of_the_test_is_served_and_heard_of(fake_claude, in_process):
    fake = fake_claude(in_process=in_process)
    child = multiprocessing.get_context("fork").Process(target=execute_one_shot, args=("from the fork",))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert [call.prompt for call in fake.calls] == ["from the fork"]


@posix_only("test_windows.py has the same for the pipe")
def test_only_this_user_can_reach_the_broker(fake_claude):
    folder = Path(fake_claude().path).parent.parent
    assert (folder / "socket").is_socket()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize(
    "wrapper",
    [[], pytest.param(["env"], marks=posix_only("no program gives way to another"))],
    ids=["started by us", "started by another program"],
)
def test_a_sigkill_shows(fake_claude, wrapper):
    fake = fake_claude("hang")
    with Live(*wrapper, "claude", *STREAM) as cli:
        cli.send(user("hi"))
        cli.until("init")
        assert fake.calls[0].exit_code is None
    assert fake.calls[0].exit_code == -SIGKILL


@pytest.mark.parametrize("by_path", [False, True])
def test_a_call_that_is_killed_at_once_shows(fake_claude, by_path):
    fake = fake_claude("hang")
    with subprocess.Popen([fake.path if by_path else "claude", "-p", "hi"]) as process:
        process.kill()
    [call] = fake.calls
    assert call.argv == ["-p", "hi"]
    assert call.exit_code == -SIGKILL


def test_a_call_that_never_started_does_not_show(fake_claude):
    fake = fake_claude()
    with pytest.raises(NotADirectoryError if WINDOWS else FileNotFoundError):
        subprocess.run(["claude", "-p", "hi"], cwd="/no/such/folder")
    assert fake.calls == []


@needs_signals
def test_a_signal_ends_a_fake_whose_output_nobody_reads(fake_claude):
    fake = fake_claude("huge_line")
    with Live("claude", "-p", "hi") as cli:
        cli.process.stdin.close()
        cli.process.stdout.read(1)
        cli.process.terminate()
        assert cli.process.wait() == 143
    assert fake.calls[0].signals == [signal.SIGTERM]


@needs_sh
def test_the_environment_is_the_one_that_another_program_passed(fake_claude):
    fake = fake_claude()
    run("env", "-i", "A=1", fake.path, "-p", "hi")
    assert fake.calls[0].env == {"A": "1"}


def test_options_are_lists_and_numbers(fake_claude):
    fake = fake_claude()
    run("claude", "-p", "hi", "--allowedTools=Read,Bash(git log:*)", "--max-turns=3", "--max-budget-usd=0.5")
    assert fake.calls[0].options["allowed_tools"] == ["Read", "Bash(git log:*)"]
    assert repr(fake.calls[0].options["max_turns"]) == "3"
    assert fake.calls[0].options["max_budget_usd"] == 0.5


def test_a_denied_tool_has_its_result(fake_claude, work):
    fake = fake_claude(tool_calls=[("Bash", {"command": "ls"})])
    execute_one_shot("hi", approve=lambda name, input: "Not today.")
    [result] = fake.calls[0].tool_results
    assert result["name"] == "Bash"
    assert result["is_error"]
    assert "Not today." in result["content"]


def test_a_version_check_shows_only_if_a_rule_names_it(fake_claude):
    fake = fake_claude().when(argv=["--version"], stdout="1.0.0")
    for flag in ("-v", "--version"):
        run("claude", flag)
    assert [call.argv for call in fake.calls] == [["--version"]]


@posix_only("Windows names no file in this error")
def test_the_error_of_a_missing_cli_names_what_was_asked_for(fake_claude):
    fake_claude("not_installed")
    with pytest.raises(FileNotFoundError, match="'claude'"):
        subprocess.run(["claude"])


def test_a_hanging_fake_and_an_orphan_end_with_their_test(project):
    project.write("""
    LEFT = []
    @pytest.mark.parametrize("scenario", ["hang_ignoring_sigterm", "orphan_child"])
    def test_leaves(fake_claude, scenario):
        fake_claude(scenario)
        LEFT.append(subprocess.Popen("claude -p hi --output-format=stream-json --verbose".split(), stdin=-3, stdout=-1))
        assert LEFT[-1].stdout.readline()
    def test_gone():
        assert [process.communicate(timeout=20) and process.returncode for process in LEFT][0] == 96
    """)
    project.run(passed=3)


@needs_signals
@pytest.mark.parametrize("number", [signal.SIGTERM, SIGKILL])
def test_a_killed_recording_leaves_nothing(project, tmp_path, number):
    (temp := tmp_path / "temp").mkdir()
    (project.root / "stub.json").write_text('[{"text": "a b", "stall": 1}]')
    project.write("""
    import psutil
    def test_it():
        for event in execute_one_shot("hi", stream=True, system_prompt="Be brief."):
            print("PIDS", *(child.pid for child in psutil.Process().children(recursive=True)), flush=True)
    """)
    argv = "pytest", "-sq", "-p", "claude_replay.plugin", "--claude-rerecord", "--claude-stub-api=stub.json"
    env = {**os.environ, "TMPDIR": str(temp), "CLAUDE_RECORD_CLI": pinned.CLI}
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True) as session:
        pids = next(line for line in session.stdout if line.startswith("PIDS")).split()[1:]
        os.killpg(session.pid, number)
    assert len(pids) >= 2
    eventually(lambda: not any(is_running(int(pid)) for pid in pids))
    eventually(lambda: not [path for path in temp.glob("claude-*") if path.name != f"claude-{os.getuid()}"])
    assert project.cassettes() == []


def test_the_first_test_under_pyfakefs_sees_the_fake_disk(project):
    project.write("def test_it(fs, fake_claude): fake_claude(); execute_one_shot('hi', system_prompt='Be brief.')")
    project.run("-p", "pyfakefs.pytest_plugin", passed=1)
