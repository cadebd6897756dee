# SPDX-License-Identifier: MIT
"""The three clients, for programs without asyncio.  Any thread may use one."""

from __future__ import annotations

import asyncio
import concurrent.futures
import threading
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import Any, Generic, Self, TypeVar

from . import _client, _lmos, _mcp
from ._message import Body, Message, Target

__all__ = ["Client", "ThingClient", "ToolClient"]

Result = TypeVar("Result")
Wrapped = TypeVar("Wrapped", bound=_client.Reconnecting)


def _run_loop(
    client: _client.Reconnecting,
    started: concurrent.futures.Future[asyncio.AbstractEventLoop],
    stop: concurrent.futures.Future[None],
) -> None:
    async def main() -> None:
        started.set_result(asyncio.get_running_loop())
        async with client:
            await asyncio.wrap_future(stop)

    asyncio.run(main())


class _Blocking(Generic[Wrapped]):
    """Runs a client on an event loop in a thread of its own, until it is closed or dropped."""

    def __init__(self, client: Wrapped) -> None:
        started: concurrent.futures.Future[asyncio.AbstractEventLoop]
        stop: concurrent.futures.Future[None]
        started, stop = concurrent.futures.Future(), concurrent.futures.Future()
        self._client = client
        self._thread = threading.Thread(target=_run_loop, args=(client, started, stop), daemon=True)
        self._thread.start()
        self._loop = started.result()
        self._stop = weakref.finalize(self, stop.set_result, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stop()
        self._thread.join()

    def discover(self) -> list[Target] | None:
        return self._wait(self._client.discover)

    def _wait(self, begin: Callable[[], Awaitable[Result]]) -> Result:
        """An exception in the waiting thread, such as Ctrl-C's, cancels the call."""

        async def run() -> Result:
            return await begin()

        if not self._stop.alive or not self._thread.is_alive():
            raise RuntimeError("the client is closed, or belongs to the process before a fork")
        future = asyncio.run_coroutine_threadsafe(run(), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()
            # The future holds the exception, which would hold this frame and the body.
            del future


class Client(_Blocking[_client.Client]):
    """Takes the arguments of npamp.Client, and so do its methods."""

    def __init__(self, address: str, protocol: str, **options: Any) -> None:
        super().__init__(_client.Client(address, protocol, **options))

    def request(self, body: Body = b"", **options: Any) -> Message:
        return self._wait(lambda: self._client.request(body, **options))

    def notify(self, body: Body, **options: Any) -> None:
        self._wait(lambda: self._client.notify(body, **options))


class ThingClient(_Blocking[_lmos.ThingClient]):
    """Takes the arguments of npamp.ThingClient, and so do its methods."""

    def __init__(self, address: str, **options: Any) -> None:
        super().__init__(_lmos.ThingClient(address, **options))

    def invoke(self, action: str, input: Any = None, /, **arguments: Any) -> Any:
        return self._wait(lambda: self._client.invoke(action, input, **arguments))

    def read(self, property: str, /) -> Any:
        return self._wait(lambda: self._client.read(property))

    def write(self, property: str, value: Any, /) -> None:
        self._wait(lambda: self._client.write(property, value))

    def subscribe(self, event: str, /) -> Iterator[Any]:
        end = object()
        events: AsyncGenerator[Any, None] = self._client.subscribe(event)
        # However this loop ends, the event loop closes the generator once it is dropped.
        while (data := self._wait(lambda: anext(events, end))) is not end:
            yield data


class ToolClient(_Blocking[_mcp.ToolClient]):
    """Takes the arguments of npamp.ToolClient, and so do its methods."""

    def __init__(self, address: str, **options: Any) -> None:
        super().__init__(_mcp.ToolClient(address, **options))

    def tools(self) -> list[dict[str, Any]]:
        return self._wait(self._client.tools)

    def call(self, tool: str, /, **arguments: Any) -> Any:
        return self._wait(lambda: self._client.call(tool, **arguments))
