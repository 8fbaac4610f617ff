"""From each format version to the next, on plain data. A released step never changes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from preflearn.persistence._checks import SchemaError
from preflearn.persistence._stored import Stored, replace_stored

Job = dict[str, Any]


class Migration(NamedTuple):
    classes: Mapping[str, Callable[[Stored], Stored]]
    """By class name; others stay as they are. A function also gets unfitted estimators, and may return nested
    `Stored` values. Those that it is given have been through this step already."""
    job: Callable[[Job], Job] = dict
    """For the command line's task and settings."""

    def of_object(self, stored: Stored) -> Stored:
        try:
            return self.classes[stored.name](stored) if stored.name in self.classes else stored
        except KeyError as error:
            raise SchemaError("is missing", f"{stored.name}.{error.args[0]}") from None


def _first_preparation(stored: Stored) -> Stored:
    """Format 1 knew one way to read cells and words."""
    return stored._replace(fitted=stored.fitted | {"preparation_": 1}) if stored.fitted else stored


# By the version that a step starts from.
MIGRATIONS = {1: Migration({"TableEncoder": _first_preparation, "TextVectorizer": _first_preparation})}
FORMAT_VERSION = max(MIGRATIONS) + 1


def migrate(model: Any, job: Job | None, version: int) -> tuple[Any, Job | None]:
    """Bring a decoded model and its job from a file's version to the present one."""
    for start, migration in sorted(MIGRATIONS.items()):
        if start >= version:
            model = replace_stored(model, migration.of_object)
            job = None if job is None else migration.job(job)
    return model, job
