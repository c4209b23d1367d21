"""TLS for local workers, with temporary keys.

CPython leaves a socket error in OpenSSL's per-thread error queue, and then reports it for every other
connection of that thread. One closed connection would therefore terminate healthy workers.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from distributed import Security


def _clear_error_queue_on_failure(operation: Callable[..., Any]) -> Callable[..., Any]:
    def call_and_clear(*arguments: Any, **options: Any) -> Any:
        try:
            return operation(*arguments, **options)
        except ssl.SSLError:
            raise
        except OSError:
            with suppress(ssl.SSLError):  # refusing a cipher empties the queue
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none")
            raise

    return call_and_clear


class _ErrorClearingSocket(ssl.SSLSocket):
    do_handshake = _clear_error_queue_on_failure(ssl.SSLSocket.do_handshake)
    read = _clear_error_queue_on_failure(ssl.SSLSocket.read)
    send = _clear_error_queue_on_failure(ssl.SSLSocket.send)


class TemporarySecurity(Security):
    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _set_socket_class(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _set_socket_class(super().get_listen_args(role))


def _set_socket_class(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].sslsocket_class = _ErrorClearingSocket
    return arguments
