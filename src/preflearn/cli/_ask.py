"""`preflearn ask`"""

import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from preflearn import asking, io, tables
from preflearn._utils.errors import InputError
from preflearn._utils.options import Column, Options, Value
from preflearn.cli._arguments import Given, PlainReadingFlags, check_output
from preflearn.cli._console import print_aligned, show_table, tell
from preflearn.cli._flags import Flags

_OUTCOMES = {"left": 1.0, "right": 0.0, "tie": 0.5}
_REPLIES = {key: reply for reply in (*_OUTCOMES, "skip", "undo", "quit") for key in (reply, reply[0])}
# The arrow keys, as terminals and Windows send them.
_ARROWS = {"left": ("\x1b[D", "\x1bOD", "\xe0K", "\x00K"), "right": ("\x1b[C", "\x1bOC", "\xe0M", "\x00M")}
_KEYS = _REPLIES | {key: reply for reply, keys in _ARROWS.items() for key in keys}


@dataclass(frozen=True, kw_only=True, repr=False)
class Serving(Options):
    title = "In a browser"
    common = ("serve", "image", "host", "port")

    serve: bool = False
    """Ask in a browser, several judges at once."""
    image: Column = None
    """The path of each item's picture."""
    host: Annotated[str, Value("ADDRESS")] = "127.0.0.1"
    """0.0.0.0 lets other machines in. By default only this one."""
    port: Annotated[int, Value("N", least=0)] = 8765
    """By default 8765. 0 takes any free port."""


def ask(
    items: Annotated[Path, typer.Argument(metavar="ITEMS", help="A table with a row per item.")],
    answers: Annotated[Path, typer.Option(metavar="FILE", help="Where answers are kept. An existing file is resumed.")],
    id: Annotated[str | None, typer.Option(metavar="COL", help="The name of each item. It is no feature.")] = None,
    goal: Annotated[
        Literal["information", "best"], typer.Option(help="Learn the whole order, or find the best.")
    ] = "information",
    top: Annotated[int, typer.Option(min=1, metavar="K", help="How many leaders to show.")] = 5,
    budget: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop at N answers in all.")] = None,
    *,
    serving: Annotated[Given, Flags(Serving)],
    features: Annotated[Given, Flags(tables.Features, only=("text", "category", "ignore", "columns"))],
    reading: PlainReadingFlags,
) -> None:
    """Press an arrow key, or l, r, t, s, u or q: left, right, tie, skip, undo or quit.
    Each answer is on disk before the next question.

    \b
    Examples:
      preflearn ask flats.csv --id address --answers mine.csv
      preflearn ask logos.csv --image file --answers votes.csv --serve
    """
    if serving and "serve" not in serving:
        raise InputError(f"`{min(serving)}` is for the page in a browser. Add `serve`.")
    if "-" in (str(items), str(answers)):
        raise InputError("ask reads your replies from standard input, so ITEMS and `answers` must be files.")
    check_output(answers)
    page = Serving(**serving)
    table = io.read_table([items], io.Reading(**reading))
    picture_column = page.image and table.require(page.image)
    utility = asking.ItemUtility(table, id, tables.Features(**features), goal, picture_column)
    tell(*utility.read_as)
    if page.serve:
        if not all(map(find_spec, ("flask", "waitress"))):
            raise InputError("`serve` needs the extra web. In preflearn's folder, run: pip install '.[web]'")
        panel = asking.Panel(utility, answers, budget)
        cards = asking.Cards(table, picture_column, features.get("ignore", ()))
        asking.serve_panel(panel, cards, answers, page.host, page.port, _announce)
        n_answers = len(panel.answers)
        leaders = panel.leaders(top)
    else:
        interview = asking.Interview(utility, answers)
        _converse(interview, top, budget)
        n_answers = interview.n_answers
        leaders = interview.leaders(top)
    tell(f"Answers in {answers}: {n_answers}." if n_answers else "Nothing is answered yet.")
    if leaders is not None:
        show_table(leaders)


def _announce(link: str) -> None:
    tell("Open this link, and give it only to the judges. Ctrl-C stops.")
    print(link, flush=True)


def _converse(interview: "asking.Interview", top: int, budget: int | None) -> None:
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
