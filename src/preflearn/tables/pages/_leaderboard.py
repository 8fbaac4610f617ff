"""The pages of `leaderboard` and `aggregate`."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from preflearn import report
from preflearn._utils.errors import counted
from preflearn._utils.types import Floats
from preflearn.report import Chart, Rows, Section
from preflearn.tables._boards import Boards, Showing, first_kind
from preflearn.tables._reliability import ENOUGH
from preflearn.tables._result import listed_facts
from preflearn.tables.pages._common import MATRIX_ITEMS, SHOWN_ITEMS, head_to_head, page_of, scores_of
from preflearn.tables.problems._rated import follows_time

if TYPE_CHECKING:
    from preflearn.tables._aggregate import Aggregation
    from preflearn.tables._leaderboard import Leaderboard

_HISTORIES = 5
_MOST_CATEGORIES = 40
_ITEMS_OF_CATEGORY = 10
_COUNTS = ("games", "new_games", "races", "ties", "new_ties", "items", "listed", "categories", "judges")


def leaderboard_page(title: str, result: "Leaderboard", boards: Boards, showing: Showing) -> str:
    sections = list(_score_sections(boards, showing))
    leaders = first_kind(boards.overall)["item"].to_list()[: showing.top]
    if follows_time(boards.ratings):
        options: Any = {"level": showing.level, "elo": showing.elo}
        chart = Chart.drawn(lambda ax: report.plot_history(boards.ratings, leaders[:_HISTORIES], ax, **options))
        sections.append(Section("History", "The leaders' scores as known at each time, with their intervals.", [chart]))
    if len(leaders) > 1:
        sections.append(head_to_head(leaders[:MATRIX_ITEMS], boards.points(leaders[:MATRIX_ITEMS])))
    for name, table in ({} if result.reliability is None else result.reliability.misfits()).items():
        if len(table):
            note = "Their results often go against the board. Check them for slips, or for another standard."
            sections.append(Section(f"The {name} that fit badly", note, [Rows(table.drop("fits_badly"))]))
    if result.judges is not None:
        note = "A typical judge's reliability is 1, and a coin's is 0. Votes count by their weight."
        judges = result.judges.select("judge", "votes", "reliability", "lean", "weight")
        sections.append(Section("Judges", note, [Rows(judges)]))
    if len(result.rows) > SHOWN_ITEMS or "last_game" in result.rows.columns:
        sections.append(Section("The whole table", "", [Rows(result.rows)]))
    counts = listed_facts({name: boards.facts[name] for name in _COUNTS if name in boards.facts})
    remarks = result.notes[len(result.verdict) + 1 :]
    return page_of(title, result, [*result.verdict, *remarks], _next_step(result, boards), sections, Size=counts)


def _score_sections(boards: Boards, showing: Showing) -> Iterator[Section]:
    note = "Higher is better, on the Elo scale." if showing.elo else "Higher is better, in log-odds. The average is 0."
    if "lower" in boards.overall.columns:
        note += f" The bars are {100 * showing.level:g}% intervals. Beside each is the range of places that the "
        note += "item could truly have. Go by that, and not by whether bars overlap."
    zero = 1000.0 * showing.elo
    has_kinds = "kind" in boards.overall.columns
    for board in boards.overall.partition_by("kind", maintain_order=True) if has_kinds else [boards.overall]:
        shown = board.head(min(showing.top or SHOWN_ITEMS, SHOWN_ITEMS))
        title = f"By {board['kind'][0]}" if has_kinds else "Scores"
        yield Section(
            title + f": the best {len(shown)} of {len(board):,}" * (len(shown) < len(board)),
            note,
            [scores_of(shown, zero)],
        )
        note = ""
    if boards.by_category is None:
        return
    by_name = boards.by_category.sort(pl.col("category").cast(float, strict=False), "category", maintain_order=True)
    leaders = by_name.filter(rank=1).select("category", leader="item", is_surely_first=pl.col("worst_rank") == 1)
    yield Section("The leader of each category", "Each board is drawn towards the overall one.", [Rows(leaders)])
    for board in by_name.partition_by("category", maintain_order=True)[:_MOST_CATEGORIES]:
        yield Section(
            f"In {board['category'][0]}", "", [scores_of(board.head(showing.top or _ITEMS_OF_CATEGORY), zero)]
        )


def _next_step(result: "Leaderboard", boards: Boards) -> str:
    reliability = result.reliability
    if reliability is None:
        return "Ask for intervals before you rely on this order."
    if reliability.is_chance:
        return "Do not use this order. Collect more results, some of them between items picked at random."
    if any("never meet" in warning for warning in result.warnings):
        return "Compare only items of one group, or add games between the groups. The warning names them."
    is_sure = first_kind(boards.overall)["worst_rank"][0] == 1
    step = (
        "Rely on the leader."
        if is_sure
        else "Treat the first place as open, or collect more results among the leaders."
    )
    if reliability.lowest < ENOUGH:
        return f"{step} The rest of the order is rough: act only on large differences."
    return f"{step} Elsewhere, take two items as level if their possible places overlap."


def aggregation_page(title: str, result: "Aggregation", points: Callable[[list[str]], Floats] | None) -> str:
    board = result.rows
    names = board["item"].to_list()[:MATRIX_ITEMS]
    sections = []
    if "score" in board.columns:
        note = "Higher is better." + " The bars are 95% intervals." * ("lower" in board.columns)
        sections.append(Section("Scores", note, [scores_of(board.head(SHOWN_ITEMS))]))
    if "score" not in board.columns or len(board) > SHOWN_ITEMS or "best" in board.columns:
        sections.append(Section("The whole order", "", [Rows(board)]))
    if points is not None and len(names) > 1:
        sections.append(head_to_head(names, points(names)))
    people = next(counted(round(result.facts[name]), name) for name in ("voters", "answers") if name in result.facts)
    size, *lines = result.notes
    lines.append(f"This is by the method {result.facts['method']}, from {people}.")
    step = "Take this order as the group's. " + (
        "Ask more people if the first place matters."
        if result.is_close
        else "Other people like these would probably put the first two in the same order."
    )
    return page_of(title, result, lines, step, sections, Size=size)
