"""`preflearn ask`"""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from preflearn._utils.errors import InputError
from preflearn.cli import _options as shared
from preflearn.cli._console import print_aligned, show_table, tell
from preflearn.cli._flags import given_flags

if TYPE_CHECKING:
    from preflearn.io import Table
    from preflearn.jobs import Interview, Panel

_OUTCOMES = {"left": 1.0, "right": 0.0, "tie": 0.5}
_REPLIES = {key: reply for reply in (*_OUTCOMES, "skip", "undo", "quit") for key in (reply, reply[0])}
# The arrow keys, as terminals and Windows send them.
_ARROWS = {"left": ("\x1b[D", "\x1bOD", "\xe0K", "\x00K"), "right": ("\x1b[C", "\x1bOC", "\xe0M", "\x00M")}
_KEYS = _REPLIES | {key: reply for reply, keys in _ARROWS.items() for key in keys}


def ask(
    context: typer.Context,
    items: Annotated[Path, typer.Argument(metavar="ITEMS", help="A table with a row per item.")],
    answers: Annotated[Path, typer.Option(metavar="FILE", help="Where answers are kept. An existing file is resumed.")],
    id: shared.Id = None,
    goal: Annotated[
        Literal["information", "best"], typer.Option(help="Learn the whole order, or find the best.")
    ] = "information",
    top: Annotated[int, typer.Option(min=1, metavar="K", help="How many leaders to show.")] = 5,
    budget: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop at N answers in all.")] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Ask in a browser, several judges at once.")] = False,
    image: Annotated[str | None, shared.column_option("--image", "The path of each item's picture.")] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8765,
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

    Press an arrow key, or l, r, t, s, u or q: left, right, tie, skip, undo or quit.
    Each answer is on disk before the next question.

    \b
    Examples:
      preflearn ask flats.csv --id address --answers mine.csv
      preflearn ask logos.csv --image file --answers votes.csv --serve
    """
    from preflearn.io import read_table
    from preflearn.jobs import Interview, Panel, Settings

    own = ("items", "answers", "goal", "top", "budget", "serve", "image", "host", "port")
    if not serve and (flags := given_flags(context).keys() & {"--image", "--host", "--port"}):
        raise InputError(f"{min(flags)} is for the page in a browser. Add --serve.")
    options, settings = shared.split_options(context.params, *own)
    if "-" in (str(items), str(answers)):
        raise InputError("ask reads your replies from standard input, so ITEMS and --answers must be files.")
    shared.check_output(answers, [items])
    table = read_table([items], options)
    if serve:
        picture_column = None if image is None else table.require(image)
        panel = Panel(table, answers, Settings(**settings), goal, budget, picture_column)
        _serve(panel, table, picture_column, ignore or [], answers, host, port)
        n_answers, leaders = len(panel.answers), panel.leaders(top)
    else:
        interview = Interview(table, answers, Settings(**settings), goal)
        _converse(interview, top, budget)
        n_answers, leaders = interview.n_answers, interview.leaders(top)
    tell(f"Answers in {answers}: {n_answers}." if n_answers else "Nothing is answered yet.")
    if leaders is not None:
        show_table(leaders)


def _serve(
    panel: "Panel", table: "Table", picture_column: str | None, hidden: list[str], answers: Path, host: str, port: int
) -> None:
    if not all(map(find_spec, ("flask", "waitress"))):
        raise InputError("--serve needs the extra web. In preflearn's folder, run: pip install '.[web]'")
    from preflearn.web import Cards, serve_panel

    def announce(link: str) -> None:
        tell("Open this link, and give it only to the judges. Ctrl-C stops.")
        print(link, flush=True)

    serve_panel(panel, Cards(table, picture_column, hidden), answers, host, port, announce)


def _converse(interview: "Interview", top: int, budget: int | None) -> None:
    while budget is None or interview.n_answers < budget:
        if (pair := interview.next_pair()) is None:
            return tell("You have skipped every pair that is left.")
        tell("")
        tell(f"Question {interview.n_answers + 1}" + (f" of {budget}" if budget else ""))
        print_aligned(interview.side_by_side(*pair), stderr=True)
        reply = _read_reply()
        if reply == "quit":
            break
        if reply == "skip":
            interview.skip(*pair)
            continue
        if reply != "undo":
            interview.answer(*pair, _OUTCOMES[reply])
        elif not interview.undo():
            tell("There is nothing to undo.")
        if (leaders := interview.leaders(top)) is not None:
            tell("")
            print_aligned(leaders, stderr=True)
    return None


def _read_reply() -> str:
    """Take one key from a terminal, or a line from a pipe."""
    try:
        if sys.stdin.isatty():
            tell("[l]eft, [r]ight, [t]ie, [s]kip, [u]ndo or [q]uit? One key, or an arrow.")
            while not (reply := _KEYS.get(key := typer.getchar()) or _KEYS.get(key.lower())):
                if not key:  # The terminal has gone.
                    return "quit"
            return reply
        while True:
            tell("left, right, tie, skip, undo or quit?")
            if reply := _REPLIES.get(input().strip().lower()):
                return reply
    except (EOFError, KeyboardInterrupt):
        return "quit"
