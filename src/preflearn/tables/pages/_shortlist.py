"""The page of `predict`, from which a committee can decide."""

from typing import NamedTuple

import polars as pl

from preflearn import report
from preflearn._utils.errors import counted
from preflearn.report import Rows, Section
from preflearn.tables._result import Result
from preflearn.tables._verdict import Verdict
from preflearn.tables.pages._common import page_of, step_after

_SHOWN_LISTS = 50
_SHOWN_ROWS = 200
_MEANINGS = {
    "probability": "A chance is how often the model expects such an answer to come true. It holds as far as new rows "
    "are like those that it learned from.",
    "because": "The reasons are the row's own values that moved its score most, and by how much. They describe the "
    "model, and are no causes.",
    "accepted": "An accepted answer is sure enough to need no review.",
}


class Lists(NamedTuple):
    rows: pl.DataFrame
    """Best first, with a few past the cut."""
    column: str | None
    sizes: dict[str | None, int]
    """Of the pools, if the lists are such."""
    cut: int | None
    noun: str
    """What a list is."""

    def each(self) -> list[pl.DataFrame]:
        return [self.rows] if self.column is None else self.rows.partition_by(self.column, maintain_order=True)

    def is_tied_at_cut(self, rows: pl.DataFrame) -> bool:
        has_both = self.cut is not None and "score" in rows.columns and len(rows) > self.cut
        return bool(has_both and self.cut and rows["score"][self.cut - 1] == rows["score"][self.cut])


def shortlist_page(title: str, result: Result, lists: Lists, held_out: Verdict | None) -> str:
    each = lists.each()
    meanings = " ".join(note for name, note in _MEANINGS.items() if name in lists.rows.columns)
    sections = [Section("How to read this", meanings)] if meanings else []
    sections += (_section(lists, rows) for rows in each[:_SHOWN_LISTS])
    if len(each) > _SHOWN_LISTS:
        sections.append(Section("More", f"The table of results has {counted(len(each) - _SHOWN_LISTS, 'more lists')}."))
    step = f"Check each {'reason' if 'because' in lists.rows.columns else 'answer'} against what you know"
    step += ", and look at those just below the line too." if lists.cut and lists.sizes else ", from the top."
    if "accepted" in lists.rows.columns:
        step = "Take the accepted answers as they are, and review the rest."
    if held_out is None:
        step += " This model has no held-out score, so evaluate it first."
    elif not all(rival.differs and rival.lead > 0 for rival in held_out.rivals):
        step = step_after(held_out)
    return page_of(title, result, [*_verdict(result.rows, lists), *result.notes], step, sections)


def _verdict(results: pl.DataFrame, lists: Lists) -> list[str]:
    each = lists.each()
    if not lists.sizes:
        lines = [f"There are {counted(len(results), 'answers')}" + f" in {len(each):,} lists" * (len(each) > 1) + "."]
    else:
        pools = f"{counted(sum(lists.sizes.values()), 'candidates')} in {counted(len(lists.sizes), lists.noun)}"
        n_listed = sum(min(size, lists.cut or size) for size in lists.sizes.values())
        lines = [f"Of {pools}, {n_listed:,} are shortlisted." if lists.cut else f"{pools} are ranked."]
    if "probability" in results.columns and lists.sizes and lists.cut:
        expected = results.filter(pl.col("rank") <= lists.cut)["probability"].sum()
        lines.append(f"If these are like the earlier ones, about {expected:,.1f} of the shortlisted would be picked.")
    if "accepted" in results.columns:
        n_accepted = int(results["accepted"].sum())
        lines.append(f"Sure enough to need no review: {n_accepted:,} of the {len(results):,} answers.")
    if n_tied := sum(map(lists.is_tied_at_cut, each)):
        lines.append(f"In {counted(n_tied, lists.noun)} the line parts equal scores, so you must decide between those.")
    return lines


def _section(lists: Lists, rows: pl.DataFrame) -> Section:
    name = None if lists.column is None else rows[lists.column][0]
    size = lists.sizes.get(name)
    shown = rows.head(_SHOWN_ROWS).drop(lists.column or [])
    notes = (
        []
        if size is None
        else [counted(size, "candidates") + (f" for {counted(lists.cut, 'places')}." if lists.cut else ".")]
    )
    if lists.is_tied_at_cut(rows):
        notes.append("The last above the line and the first below it are tied.")
    if len(shown) < (size or len(rows)):
        notes.append(f"These are the first {len(shown)}.")
    if "rank" in shown.columns:
        rank = pl.col("rank").cast(pl.String)
        if "score" in shown.columns:
            rank = (
                pl.when(pl.col("score").is_duplicated())
                .then(pl.format("tied {}", rank.first().over("score")))
                .otherwise(rank)
            )
        shown = shown.select(rank.alias("rank"), pl.exclude("rank"))
    if "probability" in shown.columns:
        chances = pl.Series("probability", [report.percent(min(one, 0.999)) for one in shown["probability"]])
        shown = shown.with_columns(chances).rename({} if "chance" in shown.columns else {"probability": "chance"})
    cut = lists.cut if size is not None and lists.cut is not None and size > lists.cut else None
    order = "Surest first" if "chance" in shown.columns and "rank" not in shown.columns else "Best first"
    return Section(order if lists.column is None else f"{lists.column} {name}", " ".join(notes), [Rows(shown, cut)])
