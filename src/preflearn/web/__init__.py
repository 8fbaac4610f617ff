"""The page on which judges answer in a browser. It needs the extra `web`."""

from preflearn.web._cards import Cards
from preflearn.web._server import serve_panel

__all__ = ["Cards", "serve_panel"]
