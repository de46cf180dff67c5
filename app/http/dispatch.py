"""Choosing where a request's work runs, so that the event loop stays free for small predictions.

Decoding and scoring hold the GIL, so a thread does not shield the loop from them. Anything
large, and every file, goes to a helper process; a parser that crashes there costs one request.
"""

import asyncio
import contextvars
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from fastapi import Request, Response

from app.http import metrics
from app.http.body import receive
from app.http.state import State, state_of
from app.jobs.queue import load_queue
from app.processes.children import ChildDiedError, Children
from app.requests.calls import Call, Context, Handler, Result, Served, run_handler
from app.requests.parsing import is_json_object
from core.data import Bags
from core.errors import InputError, LimitError
from core.model import Model

LIGHT_BYTES = 256 << 10
"""JSON of this size is quick even where Python has to go through it value by value."""
_LIGHT_BAGS = 1000
_LIGHT_PRODUCTS = 2 * 10**8
_WARM_UP_DELAY_SECONDS = 1.0
_WRITERS = 8
_HELPERS = min(16, max(4, os.cpu_count() or 1))


class Dispatcher:
    def __init__(self, state: State) -> None:
        self._state, self._loop = state, asyncio.get_running_loop()
        self._children = Children(state.settings, state.scratch, ["app.services.preload"])
        # These threads wait for the model cache, which needs the loop's own threads to be free.
        self._turns = ThreadPoolExecutor(_HELPERS, "helper")
        self._writers = ThreadPoolExecutor(_WRITERS, "writer")
        self._closed = False

    async def warm_up(self) -> None:
        """Do the slow imports of later requests, once the first predictions have had the CPU."""
        await asyncio.sleep(_WARM_UP_DELAY_SECONDS)
        self._turns.submit(self._children.warm_up)
        self._turns.submit(load_queue, self._state.database)

    def close(self) -> None:
        self._closed = True
        for pool in (self._turns, self._writers):
            pool.shutdown(wait=False, cancel_futures=True)

    async def write(self, handler: Handler, call: Call) -> Result:
        """Run a handler that stores something: in a thread for small JSON, else in a helper."""
        body = call.body
        if isinstance(body, bytes) and len(body) <= LIGHT_BYTES and is_json_object(body):
            context = Context(self._state.settings, self._state.database, self._find_model)
            return await self._run_in(self._writers, handler, context, call)
        return await self.in_helper(handler, call)

    async def in_helper(self, handler: Handler, call: Call) -> Result:
        run = partial(self._children.run, on_message=self._find_model, watch=self._watch)
        try:
            return await self._run_in(self._turns, run, run_handler, handler, call)
        except ChildDiedError as death:
            if death.was_killed:
                cause = "the process that read this was killed, most likely for lack of memory"
                raise LimitError(cause, "out_of_memory") from None
            cause = f"the process that read this died ({death}): the file is most likely damaged"
            raise InputError(cause, "corrupt_file") from None

    async def _run_in(
        self, pool: ThreadPoolExecutor, work: Callable[..., Result], *arguments: object
    ) -> Result:
        job = partial(contextvars.copy_context().run, work, *arguments)
        return await self._loop.run_in_executor(pool, job)

    def _find_model(self, ref: str) -> Served:
        return asyncio.run_coroutine_threadsafe(self._state.models.get(ref), self._loop).result()

    def _watch(self, seconds: float) -> None:
        if self._closed or seconds > self._state.settings.request_time_limit_seconds:
            raise LimitError(f"the request was stopped after {seconds:.0f} s", "time_limit")


def is_light(model: Model, n_bags: int, bags: Bags | None = None) -> bool:
    """Whether scoring takes a few milliseconds at most, and so may run on the event loop."""
    work = 1000 * n_bags * len(model.classes)
    if bags is not None:
        n_columns = len(model.dictionary) + len(model.intercept)
        work += n_columns * (bags.instances.size + 8 * bags.n_instances)
    return n_bags <= _LIGHT_BAGS and work <= _LIGHT_PRODUCTS


async def forward(request: Request, handler: Handler, *, stores: bool = False) -> Response:
    """Receive a request, run its handler away from the event loop, and reply."""
    dispatcher = state_of(request).dispatcher
    async with receive(request) as call:
        run = dispatcher.write if stores else dispatcher.in_helper
        return respond(request, await run(handler, call))


def respond(request: Request, result: Result) -> Response:
    if result.n_scored:
        metrics.BAGS_SCORED.inc(result.n_scored)
    if result.location is not None:
        result.headers["location"] = state_of(request).settings.root_path + result.location
    return Response(result.content, result.status, result.headers, result.media_type)
