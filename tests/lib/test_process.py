"""Real processes, pipes and signals."""

import asyncio
import gc
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import anyio
import psutil
import pytest
from helpers import HELLO, WINDOWS, children, eventually, is_running, needs_sh, needs_signals, open_descriptors, run

from claude_lib import ClaudeError, aexecute_one_shot, execute_one_shot
from claude_lib._protocol import parser
from claude_lib._runtime import connection, guardian, process

SCATTER_ON_POSIX = """
    sleep = ["/bin/sleep", "600"]
    pids = [os.getpid(), subprocess.Popen(sleep, start_new_session=True).pid]
    pids.append(subprocess.Popen(sleep, start_new_session=True, env={}).pid)
    for command in ("setsid nohup sleep 600", "env -i /bin/sleep 600", "(trap '' TERM; exec setsid sleep 600)"):
        pids.append(int(subprocess.check_output(f"{command} >/dev/null 2>&1 & echo $!", shell=True)))
    delta(json.dumps(pids))
    time.sleep(600)
"""
SCATTER_ON_WINDOWS = """
    sleep = [sys.executable, "-ISc", "import time; time.sleep(600)"]
    flags = subprocess.DETACHED_PROCESS, subprocess.CREATE_NEW_PROCESS_GROUP
    pids = [PID, os.getpid(), *(subprocess.Popen(sleep, creationflags=flag).pid for flag in flags)]
    pids.append(subprocess.Popen(sleep, env={"SYSTEMROOT": os.environ["SYSTEMROOT"]}).pid)
    orphan = f"import subprocess; print(subprocess.Popen({sleep!r}, stdout=-3, stderr=-3).pid)"
    pids.append(int(subprocess.check_output([sys.executable, "-ISc", orphan])))
    delta(json.dumps(pids))
    time.sleep(600)
"""
SCATTER = SCATTER_ON_WINDOWS if WINDOWS else SCATTER_ON_POSIX


@pytest.fixture(autouse=True)
def nothing_is_left(monkeypatch, tmp_path):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.5)
    guardian.watch_folder(str(tmp_path))  # so that its pipe, which stays open, is counted from the start
    guardian.forget(str(tmp_path))
    descriptors, threads = open_descriptors(), set(threading.enumerate())
    yield
    eventually(lambda: set(threading.enumerate()) <= threads)
    assert children() == []
    assert open_descriptors() <= descriptors


def assert_all_gone(text):
    pids = [int(pid) for pid in text.strip("[]").split(",")]
    assert len(pids) == 6
    assert [pid for pid in pids if is_running(pid)] == []


def test_a_timeout_leaves_no_descendant_wherever_it_went(script):
    with pytest.raises(ClaudeError) as raised:
        execute_one_shot("hi", cli_path=script(SCATTER), idle_timeout=5 if WINDOWS else 1.5)
    assert_all_gone(raised.value.partial_text)


@pytest.mark.parametrize("how", ["close", "drop", "with"])
def test_an_abandoned_stream_ends_the_cli(script, how):
    stream = execute_one_shot("hi", cli_path=script(SCATTER), stream=True)
    pids = next(stream)["content"]
    if how == "close":
        stream.close()
    elif how == "with":
        with stream:
            pass
    del stream
    assert_all_gone(pids)


def test_a_stream_in_a_reference_cycle_is_cleaned_up(script):
    cycle = [execute_one_shot("hi", cli_path=script(SCATTER), stream=True)]
    cycle.append(cycle)
    pids = next(cycle[0])["content"]
    del cycle
    gc.collect()
    assert_all_gone(pids)


@pytest.mark.parametrize("how", ["cancel", "aclose", "break", "anyio"])
def test_cancelling_ends_the_cli(script, how):
    seen = []

    async def main():
        cli = script(SCATTER)
        if how == "cancel":
            task = asyncio.create_task(
                aexecute_one_shot("hi", cli_path=cli, on_raw=lambda e: (seen.append(e), task.cancel()))
            )
            await asyncio.wait([task])
            assert task.cancelled()
        elif how == "anyio":
            with anyio.CancelScope() as scope:
                await aexecute_one_shot("hi", cli_path=cli, on_raw=lambda event: (seen.append(event), scope.cancel()))
        elif how == "aclose":
            async with await aexecute_one_shot("hi", cli_path=cli, stream=True, on_raw=seen.append) as stream:
                await anext(stream)
        else:
            async for _ in execute_one_shot("hi", cli_path=cli, stream=True, on_raw=seen.append):
                break

    threads = set(threading.enumerate())
    asyncio.run(main())
    eventually(lambda: set(threading.enumerate()) <= threads)
    assert_all_gone(seen[0]["event"]["delta"]["text"])


@pytest.mark.parametrize("ending", ["list(stream)", "time.sleep(600)"], ids=["Ctrl-C", "exit with a stream open"])
def test_the_programs_end_is_the_clis_end(script, ending):
    code = f"""if True:
        import claude_lib, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        claude_lib._runtime.process.GRACE_SECONDS = 0.5
        stream = claude_lib.execute_one_shot("hi", cli_path={script(SCATTER)!r}, stream=True)
        print(next(stream)["content"], flush=True)
        if {WINDOWS}:  # where only a console can send one
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        {ending}
    """
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code], stdin=pipe, stdout=pipe, stderr=pipe, text=True) as program:
        pids = program.stdout.readline().strip()
        if not WINDOWS:
            program.send_signal(signal.SIGINT)
        assert program.communicate()[1].endswith("KeyboardInterrupt\n")
    assert_all_gone(pids)


def test_a_program_that_dies_as_the_cli_starts_leaves_nothing(script):
    code = f"""if True:
        import claude_lib, os, subprocess
        def start_and_die(process, *arguments, start=subprocess.Popen.__init__, **options):
            start(process, *arguments, **options)
            print(process.pid, flush=True)
            os._exit(0)
        subprocess.Popen.__init__ = start_and_die
        claude_lib.execute_one_shot("hi", cli_path={script("time.sleep(600)")!r})
    """
    pid = int(run(sys.executable, "-c", code).stdout)
    eventually(lambda: not is_running(pid))


@needs_signals
def test_sigterm_comes_first_and_sigkill_later(script, tmp_path):
    cli = script(f"""
        signal.signal(15, lambda *_: open({str(tmp_path / "termed")!r}, "w").close())
        delta("ready")
        time.sleep(600)
    """)
    with execute_one_shot("hi", cli_path=cli, stream=True) as stream:
        next(stream)
    assert (tmp_path / "termed").exists()


def test_an_exception_in_on_raw_ends_the_cli(script):
    with pytest.raises(ZeroDivisionError):
        execute_one_shot("hi", cli_path=script("delta('a'); time.sleep(600)"), on_raw=lambda event: 1 / 0)


def test_all_three_pipes_are_served_at_once(script):
    cli = script("""
        sys.stderr.write("e" * 2**21)
        say(type="padding", text="o" * 2**21)
        result(str(len(json.loads(input())["message"]["content"])))
    """)
    assert execute_one_shot("p" * 5_000_000, cli_path=cli)["result"] == "5000000"


@pytest.mark.parametrize(
    "source", ["time.sleep(600)", "while True: say(type='chatter')", "os.close(1); time.sleep(600)"]
)
def test_the_deadline_holds_whatever_the_cli_does(script, source):
    with pytest.raises(ClaudeError) as raised:
        execute_one_shot("p" * 2**20, cli_path=script(source), timeout=0.3)
    assert raised.value.error_type == "timeout"


def test_a_cli_that_never_reads_the_prompt_is_heard(script):
    with pytest.raises(ClaudeError, match="no thanks"):
        execute_one_shot("p" * 2**20, cli_path=script("sys.exit('no thanks')"))


def test_a_line_past_the_limit_is_a_parse_error(script, monkeypatch):
    monkeypatch.setattr(parser, "MAX_LINE_BYTES", 2**20)
    with pytest.raises(ClaudeError) as raised:
        execute_one_shot("hi", cli_path=script("result('x' * 2**20)"))
    assert (raised.value.error_type, raised.value.reason) == ("parse_error", "line_too_long")


def test_a_streams_memory_stays_flat(script):
    cli = script("for _ in range(2000): say(type='chatter', text='x' * 10_000); delta('.')\nresult('.' * 2000)")
    tracemalloc.start()
    try:
        count = sum(1 for _ in execute_one_shot("hi", cli_path=cli, stream=True))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 2001
    assert peak < 5 * 2**20  # a quarter of what went through


def test_many_threads(fake_claude):
    fake_claude()
    with ThreadPoolExecutor(8) as pool:
        assert {result["result"] for result in pool.map(execute_one_shot, ["hi"] * 24)} == {HELLO}


def test_a_stream_is_read_one_way(fake_claude):
    fake_claude()

    async def read(stream):
        next(stream)
        await anext(stream)

    with execute_one_shot("hi", stream=True) as stream, pytest.raises(RuntimeError, match="not both"):
        asyncio.run(read(stream))


def test_an_empty_result_is_no_answer_while_the_cli_says_it_is_running(script, monkeypatch):
    monkeypatch.setattr(connection, "LINGER_SECONDS", 0.05)
    cli = script("""
        say(type="system", subtype="session_state_changed", state="running")
        result(""); time.sleep(0.4); result("real")
    """)
    assert execute_one_shot("hi", cli_path=cli)["result"] == "real"


def test_a_closed_stream_stays_closed(fake_claude):
    fake = fake_claude("hang_mid_stream")
    (unread := execute_one_shot("hi", stream=True)).close()
    assert (list(unread), fake.calls) == ([], [])

    async def main():
        with execute_one_shot("hi", stream=True) as stream:
            await anext(stream)
        return children()

    assert asyncio.run(main()) == []


@needs_sh
def test_a_process_whose_environment_is_hidden_is_found_by_its_parent(script, monkeypatch):
    """As on macOS, where the system's own programs hide theirs."""

    def refuse(process):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "environ", refuse)
    cli = script("delta(str(subprocess.Popen(['sleep', '600'], start_new_session=True).pid)); time.sleep(600)")
    with execute_one_shot("hi", cli_path=cli, stream=True) as stream:
        pid = int(next(stream)["content"])
    assert not is_running(pid)
