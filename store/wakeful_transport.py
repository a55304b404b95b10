"""Celery's in-memory transport, made to wake its consumer when a message arrives, where the original polls."""

import threading
from queue import Empty
from typing import Any

from kombu.transport import memory

_ARRIVAL = threading.Condition()


class Channel(memory.Channel):  # type: ignore[misc]
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        with _ARRIVAL:
            super()._put(queue, message, **options)
            _ARRIVAL.notify_all()

    def has_message(self) -> bool:
        return any(self._size(queue) for queue in self._active_queues)


class Transport(memory.Transport):  # type: ignore[misc]
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        with _ARRIVAL:
            _ARRIVAL.wait_for(lambda: any(channel.has_message() for channel in self.channels), timeout)
        try:
            self.cycle.get(self._deliver, timeout=timeout)
        except Empty:
            raise TimeoutError from None
