"""`preflearn ask`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from preflearn._utils.errors import InputError
from preflearn.cli import _options as shared
from preflearn.cli._console import print_aligned, show_table, tell

_OUTCOMES = {"left": 1.0, "right": 0.0, "tie": 0.5}
_REPLIES = {key: reply for reply in (*_OUTCOMES, "undo", "quit") for key in (reply, reply[0])}


def ask(
    context: typer.Context,
    items: Annotated[Path, typer.Argument(metavar="ITEMS", help="A table with a row per item.")],
    answers: Annotated[Path, typer.Option(metavar="FILE", help="Where answers are kept. An existing file is resumed.")],
    id: shared.Id = None,
    goal: Annotated[
        Literal["information", "best"], typer.Option(help="Learn the whole order, or find the best.")
    ] = "information",
    top: Annotated[int, typer.Option(min=1, metavar="K", help="How many leaders to show.")] = 5,
    text: shared.Text = None,
    ignore: shared.Ignore = None,
    columns: shared.Columns = None,
    category: shared.Category = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    na: shared.Na = None,
    header_rows: shared.HeaderRows = None,
    dates: shared.Dates = None,
) -> None:
    """Ask which of two items you prefer, and learn your taste.

    Reply left, right, tie, undo or quit (l, r, t, u, q). Each answer is on disk before the next question.

    \b
    Example:
      preflearn ask flats.csv --id address --answers mine.csv
    """
    from preflearn.io import read_table
    from preflearn.jobs import Interview, Settings

    options, settings = shared.split_options(context.params, "items", "answers", "goal", "top")
    if "-" in (str(items), str(answers)):
        raise InputError("ask reads your replies from standard input, so ITEMS and --answers must be files.")
    shared.check_output(answers, [items])
    interview = Interview(read_table([items], options), answers, Settings(**settings), goal)
    while True:
        left, right = interview.next_pair()
        tell("")
        tell(f"Question {len(interview.answers) + 1}")
        print_aligned(interview.side_by_side(left, right), stderr=True)
        reply = _read_reply()
        if reply == "quit":
            break
        if reply != "undo":
            interview.answer(left, right, _OUTCOMES[reply])
        elif interview.answers:
            interview.undo()
        else:
            tell("There is nothing to undo.")
        if (leaders := interview.leaders(top)) is not None:
            tell("")
            print_aligned(leaders, stderr=True)
    tell(f"Answers in {answers}: {len(interview.answers)}." if interview.answers else "Nothing is answered yet.")
    if (leaders := interview.leaders(top)) is not None:
        show_table(leaders)


def _read_reply() -> str:
    while True:
        tell("left, right, tie, undo or quit?")
        try:
            reply = _REPLIES.get(input().strip().lower())
        except (EOFError, KeyboardInterrupt):
            return "quit"
        if reply is not None:
            return reply
