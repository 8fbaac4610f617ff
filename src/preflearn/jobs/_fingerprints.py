"""Recognise the files that a model was trained on."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from preflearn.jobs._job import Job

_SAMPLED_BYTES = 1 << 20


def fingerprints(paths: Sequence[Path]) -> dict[str, str]:
    """Name files by a hash of their size and their two ends, which costs nothing for a large one."""
    found = {}
    for path in filter(Path.is_file, paths):
        with path.open("rb") as stream:
            size, start = path.stat().st_size, stream.read(_SAMPLED_BYTES)
            stream.seek(max(0, size - _SAMPLED_BYTES))
            found[hashlib.sha256(b"%d" % size + start + stream.read()).hexdigest()[:16]] = path.name
    return found


def seen_in_training(job: Job, paths: Sequence[Path]) -> list[str]:
    return [name for digest, name in fingerprints(paths).items() if digest in (job.learned.files or {})]
