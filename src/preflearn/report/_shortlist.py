"""The page of `predict`."""

from collections.abc import Sequence

import polars as pl

from preflearn._utils.errors import counted
from preflearn.report._pages import Section, _page, meanings_of

_SHOWN_LISTS, _SHOWN_ROWS = 25, 200


def shortlist_page(title: str, results: pl.DataFrame, list_column: str | None, quality: Sequence[str]) -> str:
    """Take results that are sorted best first. `quality` says how the model did on held-out rows."""
    lists = [results] if list_column is None else results.partition_by(list_column, maintain_order=True)
    sections = []
    for rows in lists[:_SHOWN_LISTS]:
        heading = "Best first" if list_column is None else f"{list_column} {rows[list_column][0]}"
        shown = rows.head(_SHOWN_ROWS).drop(list_column or [])
        note = f"The first {len(shown)} of {len(rows):,}." if len(shown) < len(rows) else ""
        if "rank" in shown.columns:
            shown = shown.select("rank", pl.exclude("rank"))
        sections.append(Section(heading, note, table=shown, scrolls=False))
    if len(lists) > _SHOWN_LISTS:
        sections.append(
            Section("More", f"The table of results has {counted(len(lists) - _SHOWN_LISTS, 'more lists')}.")
        )
    notes = {
        "probability": "A probability is how often such answers came true on rows that the model had not seen. "
        "It holds as far as new rows are like those.",
        "because": "The reasons are the features that moved the score most, up or down. "
        "They describe the model, and are no causes.",
    }
    terms = meanings_of(["hit_rate"] if any("hit rate" in line for line in quality) else [])
    if reading := " ".join(note for name, note in notes.items() if name in results.columns):
        sections.append(Section("How to read this", reading, terms=terms))
    facts = {"lists": len(lists), "rows": len(results)}
    return _page(title, facts, sections, [_verdict(lists, list_column), *quality])


def _verdict(lists: list[pl.DataFrame], list_column: str | None) -> str:
    rows = lists[0]
    if "rank" not in rows.columns:
        expected = (
            f", of which about {rows['probability'].sum():,.0f} are right" if "probability" in rows.columns else ""
        )
        return (
            f"{counted(len(rows), 'answers')}{expected}."
            if len(lists) == 1
            else f"{counted(len(lists), 'lists')}, each best first."
        )
    best = rows.row(0, named=True)
    names = [
        name for name in rows.columns[: rows.columns.index("rank")] if name not in (list_column, "score", "probability")
    ]
    leader = best[names[0]] if names else "the first row"
    where = "" if list_column is None else f"In {list_column} {best[list_column]}, "
    if "probability" not in best:
        return f"{where}{leader} comes first."
    return f"{where}{leader} comes first, with a chance of {best['probability']:.0%}."
