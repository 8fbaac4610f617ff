"""A design in the field: each respondent answers the sets of one version, in order."""

import threading
from collections import Counter
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl

from preflearn._utils.errors import InputError
from preflearn._utils.ids import canonical_ids
from preflearn.asking._answer_file import AnswerFile, as_typed, judge_name
from preflearn.asking._study import Reply, Shown, Turn
from preflearn.io import FileError, Table, read_as
from preflearn.tables import ANSWER, DESIGN_COLUMNS, ITEM, RESPONDENT


class _Answer(NamedTuple):
    respondent: str
    rows: Shown
    picks: tuple[int, ...]


class Survey:
    """A `Study` whose file has the design's rows of each set that was answered, with the respondent and the picks."""

    def __init__(self, design: Table, path: Path, picture_column: str | None = None) -> None:
        self.keys = [design.require(name) for name in DESIGN_COLUMNS]
        attributes = [name for name in design.columns if name not in self.keys]
        if not attributes or design.find(RESPONDENT, ANSWER):
            raise FileError(
                design.path, "a design has the columns version, set and option, and one for each attribute."
            )
        self._design = _as_rows(design, attributes)
        design.refuse(
            ~self._design.select(DESIGN_COLUMNS).to_struct().is_first_distinct(),
            "this option is in its set twice. Remove one.",
        )
        sets = self._design.with_row_index("_row").group_by("version", "set", maintain_order=True).agg("_row")
        self._versions: dict[str, list[Shown]] = {}
        for version, _, rows in sets.rows():
            self._versions.setdefault(version, []).append(tuple(rows))
        self._version_of = self._design["version"].to_list()
        is_best_worst = [name.casefold() for name in attributes if name != picture_column] == [ITEM]
        self.kind: Literal["pair", "choice", "best-worst"] = "best-worst" if is_best_worst else "choice"
        is_short = self._design.select(pl.len().over("version", "set") < 2 + is_best_worst).to_series()
        design.refuse(is_short, "this set has too few options to choose from. Add one.")
        self._kept = [name for name in self._design.columns if name != picture_column]
        self.read_as = read_as(
            design, {"attributes": attributes} | dict(zip(DESIGN_COLUMNS, self.keys, strict=True)), noun="design"
        )
        self._file = AnswerFile(path)
        table = self._file.read([RESPONDENT, *self._kept, ANSWER])
        self.answers = () if table is None else self._answers_in(table, design.path)
        self._assigned = {answer.respondent: self._version_of[answer.rows[0]] for answer in self.answers}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        pass

    def row_keys(self) -> list[str]:
        return list(map(repr, self._design.rows()))

    def judges(self) -> set[str]:
        return {answer.respondent for answer in self.answers}

    def turn(self, judge: str) -> Turn:
        with self._lock:
            if judge not in self._assigned:
                counts = Counter(self._assigned.values())
                self._assigned[judge] = min(self._versions, key=counts.__getitem__)
            sets = self._versions[self._assigned[judge]]
            done = {answer.rows for answer in self.answers if answer.respondent == judge}
            rows = next((rows for rows in sets if rows not in done), None)
            return Turn(rows, len(done), len(done), len(sets), "done" if rows is None else None)

    def take(self, judge: str, reply: Reply) -> None:
        with self._lock:
            own = [answer for answer in self.answers if answer.respondent == judge]
            if reply.action == "undo":
                if own and reply.n_own == len(own):
                    self._store(tuple(answer for answer in self.answers if answer is not own[-1]))
                return
            # A restart forgets the version of one who has not answered yet, so their first answer settles it.
            version = self._version_of[(own[0].rows if own else reply.rows or (0,))[0]]
            n_picks = 2 if self.kind == "best-worst" else 1
            is_whole = len(reply.picks) == len(set(reply.picks)) == n_picks
            if reply.action != "answer" or reply.rows not in self._versions[version] or not is_whole:
                raise InputError("This is no answer to one of your questions. Reload the page.")
            if all(answer.rows != reply.rows for answer in own):
                self._store((*self.answers, _Answer(judge, reply.rows, reply.picks)))
                self._assigned[judge] = version

    def results(self) -> dict[str, Any]:
        counts = Counter(answer.respondent for answer in self.answers)
        rows = []
        for version, sets in self._versions.items():
            own = [count for name, count in counts.items() if self._assigned[name] == version]
            rows.append({"version": version, "started": len(own), "finished": own.count(len(sets))})
        return {"versions": rows, "n_answers": len(self.answers), "path": self._file.path.name}

    def _store(self, answers: tuple[_Answer, ...]) -> None:
        rows = self._design[[row for answer in answers for row in answer.rows], self._kept]
        people = pl.Series(RESPONDENT, [one.respondent for one in answers for _ in one.rows], pl.String)
        marks = [
            dict(zip(one.picks, (1, -1), strict=False)).get(at, 0) for one in answers for at in range(len(one.rows))
        ]
        self._file.write(rows.insert_column(0, people).with_columns(pl.Series(ANSWER, marks, pl.Int64)))
        self.answers = answers

    def _answers_in(self, table: Table, design_path: str) -> tuple[_Answer, ...]:
        found = _as_rows(table, table.columns[4:-1])
        keys = [frame.select(map(canonical_ids, frame)).rows() for frame in (self._design[self._kept], found)]
        row_of = {key: row for row, key in enumerate(keys[0])}
        rows = np.array([row_of.get(key, -1) for key in keys[1]])
        table.refuse(rows < 0, f"this option is not in {design_path}. Use the design that it was asked with.")
        people = list(map(judge_name, table.ids(RESPONDENT)))
        marked = found.select("version", "set", person=pl.Series(people), row=rows, mark=table.numbers(ANSWER))
        sets = marked.with_row_index("line").group_by("person", "version", "set", maintain_order=True)
        answers = []
        for person, version, _, own, marks, line in sets.agg(
            pl.col("row", "mark").sort_by("row"), pl.first("line")
        ).rows():
            wanted = [1, -1] if self.kind == "best-worst" else [1]
            if tuple(own) not in self._versions[version] or sorted(filter(None, marks), reverse=True) != wanted:
                table.fail(line, "this set lacks an option, or its picks. Restore it, or remove all its rows.")
            answers.append(_Answer(person, tuple(own), tuple(map(marks.index, wanted))))
        return tuple(answers)


def _as_rows(table: Table, attributes: list[str]) -> pl.DataFrame:
    keys = [canonical_ids(table.names(name)).alias(name) for name in DESIGN_COLUMNS]
    return pl.DataFrame([*keys, *(as_typed(table.text(name)).alias(name.lstrip("'")) for name in attributes)])
