"""Who may answer, and who may see the results. It is kept beside the answers, so that links outlive a restart."""

import hashlib
import hmac
import itertools
import json
import os
import re
import secrets
import threading
from pathlib import Path

from preflearn._utils.errors import InputError
from preflearn.asking._answer_file import ANONYMOUS, judge_name
from preflearn.io import FileError, write_bytes

_MAX_NAME_LENGTH = 60


class Access:
    def __init__(self, answers: Path) -> None:
        self.judges_token = _token(answers.with_name(f".{answers.name}.token"))
        self.organisers_token = _token(answers.with_name(f".{answers.name}.results-token"))
        self._path = answers.with_name(f".{answers.name}.judges")
        self._lock = threading.Lock()
        try:
            self._names: dict[str, str] = json.loads(self._path.read_bytes()) if self._path.exists() else {}
        except ValueError:
            raise FileError(self._path, "this list of judges is damaged. Delete it, and they can join again.") from None

    def opaque(self, text: str) -> str:
        """Return an id that tells a judge nothing, and that is the same after a restart."""
        return hmac.new(self.organisers_token.encode(), text.encode(errors="replace"), hashlib.sha256).hexdigest()[:24]

    def join(self, key: str, typed: str | None, taken: set[str]) -> str:
        """Give a browser's key a name that nobody else has. Without a name, it gets a number."""
        wanted = None if typed is None else _checked(typed)
        with self._lock:
            if (known := self._names.get(self.opaque(key))) is not None:
                return known
            used = {name.casefold() for name in (*taken, *self._names.values(), ANONYMOUS)}
            names = (f"r{n}" if wanted is None else wanted + f" ({n})" * (n > 1) for n in itertools.count(1))
            joined = self._names | {self.opaque(key): next(name for name in names if name.casefold() not in used)}
            write_bytes(self._path, json.dumps(joined).encode())
            self._names = joined
            return joined[self.opaque(key)]

    def judge_of(self, key: str) -> str | None:
        return self._names.get(self.opaque(key))


def _checked(typed: str) -> str:
    name = judge_name(typed)
    # Joiners are part of the spelling of several languages.
    if not 0 < len(name) <= _MAX_NAME_LENGTH or not name.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise InputError(f"Give a name of 1 to {_MAX_NAME_LENGTH} ordinary characters.")
    return name


def _token(path: Path) -> str:
    """Only the file's owner may read it."""
    if path.exists() and re.fullmatch("[0-9a-f]{32}", token := path.read_text("ascii", "replace")):
        return token
    token = secrets.token_hex(16)
    path.unlink(missing_ok=True)
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(token)
    return token
