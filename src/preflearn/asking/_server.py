"""Listening for judges."""

import logging
import os
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from waitress.server import create_server

from preflearn._utils.errors import InputError
from preflearn.asking._app import create_app
from preflearn.asking._cards import Cards
from preflearn.asking._panel import Panel


def serve_panel(
    panel: Panel, cards: Cards, answers: Path, host: str, port: int, announce: Callable[[str], None]
) -> None:
    """Give the link to `announce`, and serve until interrupted."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another `port`, or check `host`."
        ) from None
    with listener, panel, suppress(KeyboardInterrupt):
        token = _token(answers)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # Requests that wait a moment are no news.
        server = create_server(create_app(panel, cards, token), sockets=[listener], threads=8)
        name = f"[{host}]" if is_ipv6 else host
        if host in ("0.0.0.0", "::"):
            name = socket.gethostname()
        announce(f"http://{name}:{listener.getsockname()[1]}/{token}/")
        server.run()


def _token(answers: Path) -> str:
    """Keep the token beside the answers, for its owner's eyes only, so that links outlive a restart."""
    path = answers.with_name(f".{answers.name}.token")
    if path.exists() and re.fullmatch("[0-9a-f]{32}", token := path.read_text("ascii", "replace")):
        return token
    token = secrets.token_hex(16)
    path.unlink(missing_ok=True)
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(token)
    return token
