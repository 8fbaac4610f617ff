"""The routes. All of them lie under the link's secret token."""

import secrets
from collections import Counter
from typing import Any

import flask

from preflearn._utils.checks import check_option
from preflearn._utils.errors import InputError
from preflearn.asking._answer_file import WINNERS, judge_name
from preflearn.asking._answer_sheet import Answer
from preflearn.asking._cards import PICTURE_TYPES, Cards
from preflearn.asking._panel import Panel

ENOUGH = 0.9
_MAX_NAME_LENGTH = 60
_OUTCOMES = {word: outcome for outcome, word in WINNERS.items()}
# Flask would ask `mimetypes`, which on Windows follows the registry. Browsers refuse a script sent as plain text.
_STATIC_TYPES = {"ask.js": "text/javascript", "page.css": "text/css", "icon.svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


def create_app(panel: Panel, cards: Cards, token: str) -> flask.Flask:
    app = flask.Flask(__package__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20
    row_of = {name: row for row, name in enumerate(panel.ids)}

    @app.before_request
    def require_token() -> None:
        if not secrets.compare_digest(flask.request.path.split("/")[1].encode(), token.encode()):
            flask.abort(403, "Use the whole link that preflearn ask printed.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400 if isinstance(error, InputError) else 507

    @app.get(f"/{token}/static/<filename>")
    def static(filename: str) -> flask.Response:
        if filename not in _STATIC_TYPES:
            flask.abort(404)
        return flask.send_file(f"static/{filename}", _STATIC_TYPES[filename])

    @app.get(f"/{token}/")
    def questions() -> str:
        return flask.render_template("ask.html")

    @app.post(f"/{token}/turn")
    def turn() -> dict[str, Any]:
        """Take a judge's reply, if there is one, and return the next question."""
        body = flask.request.get_json()
        judge = _judge(_field(body, "judge", str))
        if "reply" in body:
            _take_reply(panel, row_of, judge, body)
        pair, n_own, n_answers = panel.turn(judge)
        shown = None if pair is None else [{"id": panel.ids[row], **cards.card(row)} for row in pair]
        progress = {"n_own": n_own, "n_answers": n_answers, "budget": panel.budget}
        return {"judge": judge, "cards": shown, "is_enough": panel.findings.certainty >= ENOUGH, **progress}

    @app.get(f"/{token}/pictures/<int:row>")
    def picture(row: int) -> flask.Response:
        if row >= len(cards.pictures) or not (path := cards.pictures[row]).is_file():
            flask.abort(404)
        response = flask.send_file(path, PICTURE_TYPES[path.suffix.lower()], download_name=f"{row}{path.suffix}")
        # An SVG that is opened on its own could run scripts.
        response.headers["Content-Security-Policy"] = "sandbox; default-src 'none'; style-src 'unsafe-inline'"
        return response

    @app.get(f"/{token}/results")
    def results() -> str:
        findings, answers = panel.findings, panel.answers
        rows = [] if findings.leaders is None else findings.leaders.to_dicts()
        compared = Counter(row for answer in answers for row in answer.pair)
        for row in rows:
            number = row_of[row["item"]]
            row.update(margin=1.96 * row["deviation"], picture=cards.picture_link(number), answers=compared[number])
        return flask.render_template(
            "results.html",
            panel=panel,
            findings=findings,
            is_behind=answers != findings.answers,
            enough=ENOUGH,
            rows=rows,
            reach=max((abs(row["score"]) + row["margin"] for row in rows), default=0) or 1,
            judges=Counter(answer.judge for answer in answers),
        )

    return app


def _take_reply(panel: Panel, row_of: dict[str, int], judge: str, body: Any) -> None:
    reply, n_own = _field(body, "reply", str), _field(body, "n_own", int)
    check_option(reply, "reply", (*_OUTCOMES, "skip", "undo"))
    if reply == "undo":
        return panel.undo(judge, n_own)
    left, right = (row_of.get(_field(body, side, str)) for side in ("left", "right"))
    if left is None or right is None or left == right:
        raise InputError("These are not two items of the table. Reload the page.")
    if reply == "skip":
        return panel.skip(judge, (left, right))
    return panel.answer(Answer(left, right, _OUTCOMES[reply], judge), n_own)


def _field(body: Any, name: str, kind: type) -> Any:
    if not isinstance(body, dict) or type(body.get(name)) is not kind:
        raise InputError(f"The request has no {name}. Reload the page.")
    return body[name]


def _judge(typed: str) -> str:
    name = judge_name(typed)
    # Joiners are part of the spelling of several languages.
    if not 0 < len(name) <= _MAX_NAME_LENGTH or not name.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise InputError(f"Give a name of 1 to {_MAX_NAME_LENGTH} ordinary characters.")
    return name
