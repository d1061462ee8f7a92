"""A checkpoint loses no answer, however its program ends."""

import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from checkpoints import FILE, PAYING, batch, paid, saved
from helpers import SIGKILL, WINDOWS, eventually, needs_fork, needs_signals, posix_only, run

from claude_lib import Pool


def test_an_answer_that_came_while_the_loop_was_blocked_is_saved(script, work):
    cli = script("say(type='system', subtype='init')\nif True:" + PAYING)

    async def main():
        begun = []
        async with Pool(size=1, cli_path=cli, on_raw=begun.append) as pool:
            task = asyncio.create_task(pool.amap(["held"], checkpoint=FILE))
            while not begun:
                await asyncio.sleep(0.01)
            Path("go").touch()
            eventually(Path("held.answered").exists)
            for each in asyncio.all_tasks() - {asyncio.current_task()}:
                each.cancel()
            await asyncio.wait([task])

    asyncio.run(main())
    assert [entry["result"]["result"] for entry in saved()] == ["held"]


PROGRAM = """
import asyncio, sys, time
from claude_lib import Pool
prompts = ["held", *map(str, range(3))]
pool = Pool(size=2, cli_path=sys.argv[1])
async def main():
    async for _ in pool.aimap(prompts, checkpoint="run.jsonl"):
        await asyncio.sleep(99)
"""
FORMS = {
    "map": "pool.map(prompts, checkpoint='run.jsonl')",
    "imap": "for _ in pool.imap(prompts, checkpoint='run.jsonl'): time.sleep(99)",
    "aimap": "asyncio.run(main())",
}


@pytest.mark.parametrize("number", [pytest.param(signal.SIGINT, marks=needs_signals), SIGKILL])
@pytest.mark.parametrize("form", FORMS)
def test_a_signal_loses_no_answer(script, work, form, number):
    cli = script(PAYING)
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen(
        [sys.executable, "-c", heed + PROGRAM + FORMS[form], cli], stderr=subprocess.DEVNULL
    ) as first:
        eventually(lambda: len(paid()) == 4 and FILE.read_text("utf-8").count("\n") == 3)
        first.kill() if number == SIGKILL else first.send_signal(number)
    assert first.returncode == (1 if WINDOWS else -number)
    Path("go").touch()
    assert [each["result"] for each in batch(["held", "0", "1", "2"], cli_path=cli)] == ["held", "0", "1", "2"]
    assert paid() == ["0", "1", "2", "held", "held"]


@posix_only("Windows cannot limit a process's files")
def test_a_full_disk_stops_the_batch_and_every_answer_is_delivered(script, work):
    program = """if True:
        import resource, sys
        from claude_lib import *
        with Pool(size=1, cli_path=sys.argv[1]) as pool:
            pool.map(["a"], checkpoint="run.jsonl")
            room = len(open("run.jsonl").read()) * 5 // 2
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
            outcomes = pool.map([*"abcde"], checkpoint="run.jsonl")
        print(*(getattr(each, "reason", "") or each["result"] for each in outcomes))
    """
    done = run(sys.executable, "-B", "-c", program, cli := script(PAYING))
    assert done.stdout == b"a b c checkpoint_failed checkpoint_failed\n"
    assert b"An answer is missing from the checkpoint" in done.stderr
    assert [entry["index"] for entry in saved()] == [0, 1]
    batch([*"abcde"], cli_path=cli)
    assert paid() == [*"abccde"]


@needs_fork
def test_a_forked_copy_leaves_the_batch_to_the_parent(script, work):
    program = """if True:
        import os, sys
        from claude_lib import *
        from claude_lib._runtime.system import try_to_lock
        for index, outcome in Pool(size=2, cli_path=sys.argv[1]).imap([*"abcd"], checkpoint="run.jsonl"):
            if not os.fork():
                sys.exit()
            os.wait()
            print(outcome["result"], try_to_lock(os.open("run.jsonl", os.O_RDONLY)), flush=True)
    """
    done = run(sys.executable, "-c", program, script(PAYING))
    assert sorted(done.stdout.decode().splitlines()) == [f"{letter} False" for letter in "abcd"]
