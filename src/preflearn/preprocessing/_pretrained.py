"""What encoders and rerankers share: a model file names them, and their outputs are cached."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from preflearn._utils.errors import InputError
from preflearn._utils.progress import report_progress
from preflearn._utils.types import Array
from preflearn.preprocessing._encoder_files import Found, Layout, find_model
from preflearn.preprocessing._vector_cache import open_cache

_CHUNK = 10_000  # Texts whose tokens are held at once.


class Pretrained(BaseEstimator):
    _variable: ClassVar[str]
    """The environment variable that may name a copy of the fitted model's files."""

    model: str
    revision: str | None
    cache: str | None
    revision_: str | None
    checksum_: str

    def _find(self, layouts: Iterable[Layout]) -> Found:
        if self.revision is not None and Path(self.model).is_dir():
            raise InputError(f"{self.model!r} is a folder, which has no revisions. Leave out revision.")
        return find_model(self.model, self.revision, layouts, "Check the name, or give a folder with its files.")

    def _reopened(self, kind: type, layouts: Iterable[Layout]) -> Any:
        remedy = f"Set the environment variable {self._variable} to a folder with its files."
        copy = os.environ.get(self._variable)
        # An absolute path is never taken for a name on the hub.
        name = self.model if self.revision_ and not copy else str(Path(copy or self.model).absolute())
        runner = opened(kind, find_model(name, self.revision_, layouts, remedy), name)
        if runner.checksum != self.checksum_:
            wanted = f"{self.model!r}, revision {self.revision_}" if self.revision_ else f"{self.model!r} as it was"
            raise InputError(f"The files in {name!r} are not the model's text encoder, {wanted}. {remedy}")
        return runner

    def _outputs(
        self, keys: Sequence[str], width: int, name: str, run: Callable[[list[int]], Iterator[tuple[Any, Array]]]
    ) -> Array:
        """Return a row per key, from the cache or else from `run`, which yields places in the list that it gets."""
        outputs = np.zeros((len(keys), width), dtype=np.float32)
        with open_cache(self.cache or os.environ.get("PREFLEARN_CACHE"), f"{self.checksum_[:32]}-{name}") as cache:
            for chunk in chunks(len(keys)):
                waiting = []
                for row in range(len(keys))[chunk]:
                    if (known := cache.get(keys[row])) is not None:
                        outputs[row] = known
                    elif keys[row]:
                        waiting.append(row)
                done = chunk.stop - len(waiting)
                for places, batch in run(waiting):
                    rows = [waiting[place] for place in places]
                    outputs[rows] = batch
                    cache.put([keys[row] for row in rows], batch)
                    done += len(rows)
                    report_progress("Encoding", done / len(keys), f"{done:,} of {len(keys):,} texts")
        return outputs


def chunks(size: int) -> list[slice]:
    return [slice(start, min(start + _CHUNK, size)) for start in range(0, size, _CHUNK)]


def opened(kind: type, found: Found, name: str) -> Any:
    changed = tuple(path.stat().st_mtime_ns for path in sorted(found.folder.rglob("*")) if path.is_file())
    try:
        return _opened(kind, found, changed)
    except Exception as error:  # The libraries' errors have no base class.
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"The model {name!r} cannot be run: {cause}. Check its files, or use another.") from error


@functools.lru_cache(maxsize=3)
def _opened(kind: type, found: Found, changed: tuple[int, ...]) -> Any:
    return kind(found)
