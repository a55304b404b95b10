"""Serves the application with uvicorn."""

import socket
from types import FrameType

import uvicorn

from service.access import needs_keys
from service.app import create_app
from service.context import Context
from store.backend import Store
from store.errors import StartupError


class Server(uvicorn.Server):
    def __init__(self, store: Store) -> None:
        if needs_keys(store.settings) and not any(key.active for key in store.keys.all()):
            raise StartupError(
                f"Others could reach a service on {store.settings.host}, so it needs keys, and there are none. "
                "Make one with `timecourse keys create NAME`."
            )
        self._context = Context(store)
        config = uvicorn.Config(
            create_app(self._context),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Stop in order. uvicorn's own handler would raise the signal again before the worker has stopped."""
        self.force_exit = self.should_exit
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._context.waiting.close()
        await super().shutdown(sockets)
