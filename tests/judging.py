"""A judge who talks to the server as the page's script does."""

import itertools
import time
from pathlib import Path

from preflearn.asking._access import Access
from preflearn.asking._app import create_app

KEYS = map(str, itertools.count())


class Site:
    def __init__(self, study, cards):
        self.study = study
        self.access = Access(Path("answers.csv"))
        self.client = create_app(study, cards, self.access).test_client()
        self.link = f"/{self.access.judges_token}"

    def results(self):
        return self.client.get(f"/{self.access.organisers_token}/").text

    def post(self, **body):
        return self.client.post(f"{self.link}/turn", json=body).json | {"key": body["key"]}

    def join(self, name):
        return self.post(key=next(KEYS), name=name)

    def reply(self, turn, *picks, action="answer"):
        cards = turn["skipped"] if action == "unskip" else ids(turn)
        return self.post(key=turn["key"], n_own=turn["n_own"], action=action, cards=cards, picks=picks)

    def settle(self):
        deadline = time.monotonic() + 60
        while self.study.findings.answers != self.study.answers and time.monotonic() < deadline:
            time.sleep(0.005)


def ids(turn):
    return [card["id"] for card in turn.get("cards", [])]


def texts(turn, field=0):
    return [card["fields"][field]["text"] for card in turn["cards"]]


def lines():
    return Path("answers.csv").read_text().splitlines()
