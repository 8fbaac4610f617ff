"""The routes. Each lies under a secret token, and all links are relative, so a proxy may put them under any path."""

import secrets
from typing import Any

import flask

from preflearn._utils.checks import check_option
from preflearn._utils.errors import InputError
from preflearn.asking._access import Access
from preflearn.asking._cards import PICTURE_TYPES, Cards
from preflearn.asking._study import Reply, Study

# Flask would ask `mimetypes`, which on Windows follows the registry. Browsers refuse a script sent as plain text.
_STATIC_TYPES = {
    "ask.js": "text/javascript",
    "results.js": "text/javascript",
    "page.css": "text/css",
    "icon.svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_ACTIONS = ("answer", "undo", "skip", "unskip", "unskip all")


def create_app(study: Study, cards: Cards, access: Access) -> flask.Flask:
    app = flask.Flask(__package__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20
    tokens = access.judges_token, access.organisers_token
    ids = list(map(access.opaque, study.row_keys()))
    row_of = {one: row for row, one in enumerate(ids)}

    def picture_link(row: int | None) -> str | None:
        return f"pictures/{ids[row]}" if row is not None and cards.pictures and cards.pictures[row] else None

    @app.before_request
    def require_token() -> Any:
        _, token, *rest = flask.request.path.split("/")
        if not any(secrets.compare_digest(token.encode(), one.encode()) for one in tokens):
            flask.abort(403, "Use the whole link that preflearn ask printed.")
        return None if rest else flask.redirect(f"{token}/")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400 if isinstance(error, InputError) else 507

    @app.get("/<_>/static/<filename>")
    def static(_: str, filename: str) -> flask.Response:
        if filename not in _STATIC_TYPES:
            flask.abort(404)
        return flask.send_file(f"static/{filename}", _STATIC_TYPES[filename])

    @app.get("/<_>/pictures/<name>")
    def picture(_: str, name: str) -> flask.Response:
        path = cards.pictures[row_of[name]] if cards.pictures and name in row_of else None
        if path is None or not path.is_file():
            flask.abort(404)
        response = flask.send_file(path, PICTURE_TYPES[path.suffix.lower()], download_name=f"{name}{path.suffix}")
        # An SVG that is opened on its own could run scripts.
        response.headers["Content-Security-Policy"] = "sandbox; default-src 'none'; style-src 'unsafe-inline'"
        return response

    @app.get(f"/{access.judges_token}/")
    def questions() -> str:
        return flask.render_template("ask.html", kind=study.kind)

    @app.post(f"/{access.judges_token}/turn")
    def turn() -> dict[str, Any]:
        """Let a judge join or take their reply, if there is either, and return the next question."""
        body = flask.request.get_json()
        key = _field(body, "key", str)
        if "name" in body:
            name = _field(body, "name", str)
            access.join(key, name if name.strip() or study.kind == "pair" else None, study.judges())
        if (judge := access.judge_of(key)) is None:
            return {"is_unknown": True}
        if "action" in body:
            study.take(judge, _reply(body, row_of))
        turn = study.turn(judge)
        found: dict[str, Any] = turn._asdict() | {
            "judge": judge,
            "skipped": turn.skipped and [ids[row] for row in turn.skipped],
        }
        if found.pop("rows") is not None:
            assert turn.rows is not None
            found |= cards.question(turn.rows)
            for card, row in zip(found["cards"], turn.rows, strict=True):
                card.update(id=ids[row], picture=picture_link(row))
        return found

    @app.get(f"/{access.organisers_token}/")
    def results() -> str:
        template = "results.html" if study.kind == "pair" else "progress.html"
        return flask.render_template(template, picture_link=picture_link, judges_token=tokens[0], **study.results())

    return app


def _reply(body: Any, row_of: dict[str, int]) -> Reply:
    check_option(action := _field(body, "action", str), "action", _ACTIONS)
    shown = _field(body, "cards", list)
    picks = _field(body, "picks", list)
    if not all(isinstance(one, str) and one in row_of for one in shown):
        raise InputError("These items are no longer in the table. Reload the page.")
    if not all(type(pick) is int and 0 <= pick < len(shown) for pick in picks):
        raise InputError("The pick is none of the cards. Reload the page.")
    return Reply(action, tuple(row_of[one] for one in shown), _field(body, "n_own", int), tuple(picks))


def _field(body: Any, name: str, kind: type) -> Any:
    if not isinstance(body, dict) or type(body.get(name)) is not kind:
        raise InputError(f"The request has no {name}. Reload the page.")
    return body[name]
