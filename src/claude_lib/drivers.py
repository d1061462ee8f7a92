"""Runs a call's steps by blocking, and offers them as a stream of events."""

from __future__ import annotations

import select
import threading
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Self

from claude_lib.errors import ClaudeError
from claude_lib.results import Event, Result
from claude_lib.steps import Steps, T, Wait, abandoned

Start = Callable[[object], Steps[Result]]  # takes the thread or task that drives the steps


def run(steps: Steps[T]) -> T:
    batches = _drive(steps)
    while True:
        try:
            next(batches)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]


def _drive(steps: Steps[T]) -> Generator[Event, None, T]:
    """An interruption is thrown into the steps, and they are driven on until they have cleaned up."""
    interruption: BaseException | None = None
    while True:
        try:
            step = steps.throw(interruption) if interruption else next(steps)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        finally:
            interruption = None
        try:
            if isinstance(step, Wait):
                _block(step)
            elif isinstance(step, list):
                yield from step
            else:
                from claude_lib import jobs

                jobs.start(step, loop=None)
        except GeneratorExit:
            run(abandoned(steps))
            raise
        except BaseException as error:
            interruption = error


def _block(wait: Wait) -> None:
    if not (wait.readers or wait.writers):
        if wait.seconds:
            time.sleep(wait.seconds)
        return
    watch = select.poll()  # select() fails on descriptors above 1023
    for descriptors, kind in ((wait.readers, select.POLLIN), (wait.writers, select.POLLOUT)):
        for descriptor in descriptors:
            watch.register(descriptor, kind)
    watch.poll(wait.seconds * 1000)


class Stream:
    """A call's events, for `for` or `async for`. The CLI starts with the first step of the iteration.

    Closing the stream, or dropping it, ends the CLI.
    """

    def __init__(self, start: Start) -> None:
        self._start: Start | None = start
        self._steps: Steps[None] | None = None
        self._closed = False
        self._sync: Generator[Event, None, None] | None = None
        self._async: AsyncGenerator[Event, None] | None = None

    def __iter__(self) -> Generator[Event, None, None]:
        self._sync = self._sync or _drive(self._take(threading.current_thread()))
        return self._sync

    def __next__(self) -> Event:
        return next(self.__iter__())

    def __aiter__(self) -> AsyncGenerator[Event, None]:
        from claude_lib import async_driver

        self._async = self._async or async_driver.drive(self._take(async_driver.owner()))
        return self._async

    async def __anext__(self) -> Event:
        return await anext(self.__aiter__())

    def __await__(self) -> Generator[None, None, Self]:
        """So that `await aexecute_one_shot(..., stream=True)` works as well as leaving `await` out."""
        yield from ()
        return self

    def close(self) -> None:
        self._closed = True
        if self._sync:
            self._sync.close()
        elif self._steps:  # it is read with `async for`, but there is no awaiting here
            run(abandoned(self._steps))

    async def aclose(self) -> None:
        if self._async:
            await self._async.aclose()
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def _take(self, owner: object) -> Steps[None]:
        if self._start is None:
            raise RuntimeError("a stream is read with either `for` or `async for`, not both")
        start, self._start = self._start, None
        self._steps = _with_last_event(start(owner))
        if self._closed:
            self._steps.close()
        return self._steps


def _with_last_event(steps: Steps[Result]) -> Steps[None]:
    try:
        result = yield from steps
    except ClaudeError as error:
        yield [{"type": "error", "error_type": error.error_type, "content": str(error)}]
        raise
    yield [{"type": "done", **result}]


def deliver(start: Start, stream: bool) -> Result | Stream:
    return Stream(start) if stream else run(start(threading.current_thread()))


def deliver_async(start: Start, stream: bool) -> Coroutine[Any, Any, Result] | Stream:
    return Stream(start) if stream else run_async(start)


async def run_async(start: Callable[[object], Steps[T]]) -> T:
    from claude_lib import async_driver  # importing asyncio would double the time to import this package

    return await async_driver.run(start(async_driver.owner()))
