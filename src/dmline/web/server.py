"""A small threaded server for GET requests."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from urllib.parse import parse_qsl

from dmline.errors import ConfigError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    path: str
    query: dict[str, str]
    headers: Message


@dataclass(frozen=True)
class Response:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


NOT_FOUND = Response(b"not found\n", status=404)


@contextmanager
def serving(what: str, host: str, port: int, answer: Callable[[Request], Response]) -> Iterator[int]:
    """Gives the port, which is chosen freely if `port` is 0."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path, _, query = self.path.partition("?")
            response = answer(Request(path, dict(parse_qsl(query)), self.headers))
            self.send_response(response.status)
            fixed = {
                "Content-Length": len(response.body),
                "Cache-Control": "no-store",
                "X-Content-Type-Options": "nosniff",
            }
            for name, value in ({"Content-Type": response.content_type} | fixed | response.headers).items():
                self.send_header(name, str(value))
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(response.body)

        def log_message(self, *_: object) -> None:
            """A request line may hold the token."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        server_bind = TCPServer.server_bind  # HTTPServer's would ask DNS for the host's name

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise ConfigError(f"cannot serve {what} on {host}:{port}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
