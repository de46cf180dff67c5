"""One API process under `bagshift serve`."""

import signal
import socket
from collections.abc import Generator
from contextlib import contextmanager
from types import FrameType

import uvicorn

from app.factory import create_app
from app.http.connections import http_protocol
from app.http.state import State
from app.processes import lifeline
from app.settings import Settings
from app.storage.migrate import prepare_database


def run_api(settings: Settings, descriptor: int) -> None:
    """Serve on the supervisor's socket until SIGTERM, then finish the requests under way."""
    # Leaving at once frees the port for the next `serve`; nothing is ever half stored.
    lifeline.when_orphaned(lambda: lifeline.leave(1))
    app = create_app(settings)
    state: State = app.state.shared
    prepare_database(state.database, settings.database_wait_seconds)

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Generator[None, None, None]:
            signal.signal(signal.SIGTERM, self.handle_exit)
            yield

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            state.draining = self.should_exit = True

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http=http_protocol(settings.client_timeout_seconds),
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=max(1, round(settings.shutdown_seconds)),
    )
    Server(config).run([socket.socket(fileno=descriptor)])
    lifeline.leave(0)
