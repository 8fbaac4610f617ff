"""Listening for judges."""

import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from waitress.server import create_server

from preflearn._utils.errors import InputError
from preflearn.asking._access import Access
from preflearn.asking._app import create_app
from preflearn.asking._cards import Cards
from preflearn.asking._study import Study


def serve(
    study: Study, cards: Cards, answers: Path, host: str, port: int, announce: Callable[[str, str], None]
) -> None:
    """Give the judges' link and the organiser's to `announce`, and serve until interrupted."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another `port`, or check `host`."
        ) from None
    with listener, study, suppress(KeyboardInterrupt):
        access = Access(answers)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # Requests that wait a moment are no news.
        server = create_server(create_app(study, cards, access), sockets=[listener], threads=8)
        name = f"[{host}]" if is_ipv6 else host
        if host in ("0.0.0.0", "::"):
            name = socket.gethostname()
        address = f"http://{name}:{listener.getsockname()[1]}"
        announce(f"{address}/{access.judges_token}/", f"{address}/{access.organisers_token}/")
        server.run()
