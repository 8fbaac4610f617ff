"""`preflearn ask`"""

import sys
import warnings
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from preflearn import asking, io, tables
from preflearn._utils.errors import InputError
from preflearn._utils.options import Column, Count, Options, Value
from preflearn.cli._arguments import Given, PlainReadingFlags, check_place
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


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparing(Options):
    title = "Pairs"
    common = ("id", "group", "name", "goal", "top", "budget")

    id: Column = None
    """The name of each item. It is no feature."""
    group: Column = None
    """Compare only rows of one group, such as the answers to a prompt."""
    name: Column = None
    """With `group`: whose row it is, such as the model. It is hidden, and ranked."""
    goal: Literal["information", "best"] = "information"
    """Learn the whole order, the default, or find the best."""
    top: Annotated[int, Value("K", least=1)] = 5
    """How many leaders to show. By default 5."""
    budget: Count = None
    """Stop at N answers in all."""


def ask(
    items: Annotated[Path | None, typer.Argument(metavar="[ITEMS]", help="A table with a row per item.")] = None,
    *,
    answers: Annotated[Path, typer.Option(metavar="FILE", help="Where answers are kept. An existing file is resumed.")],
    design: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of ITEMS: a survey's design.")] = None,
    comparing: Annotated[Given, Flags(Comparing)],
    serving: Annotated[Given, Flags(Serving)],
    features: Annotated[Given, Flags(tables.Features, only=("text", "category", "ignore", "columns"))],
    reading: PlainReadingFlags,
) -> None:
    """Press an arrow key, or l, r, t, s, u or q: left, right, tie, skip, undo or quit.
    Each answer is on disk before the next question.

    \b
    Examples:
      preflearn ask flats.csv --id address --answers mine.csv
      preflearn ask replies.csv --group prompt --name model --answers votes.csv
      preflearn ask --design design.csv --answers survey.csv --serve
    """
    if (source := items or design) is None or (items and design):
        raise InputError("Name a table of items, or else a survey's `design`.")
    if (serving or design) and "serve" not in serving:
        raise InputError(f"`{min(serving, default='design')}` is for the page in a browser. Add `serve`.")
    if "-" in (str(source), str(answers)):
        raise InputError("ask reads your replies from standard input, so ITEMS and `answers` must be files.")
    if serving and not all(map(find_spec, ("flask", "waitress"))):
        raise InputError("`serve` needs the extra web. In preflearn's folder, run: pip install '.[web]'")
    check_place(answers)
    table = io.read_table([source], io.Reading(**reading))
    page = Serving(**serving)
    page = replace(page, image=page.image and table.require(page.image))
    if design is None:
        return _compare(table, answers, Comparing(**comparing), tables.Features(**features), page)
    if others := comparing | features:
        raise InputError(f"`{min(others)}` does not apply to a design. Leave it out.")
    survey = asking.Survey(table, answers, page.image)
    tell(*survey.read_as)
    asking.serve(survey, asking.Cards(table, page.image, survey.keys), answers, page.host, page.port, _announce)
    return tell(f"Answers in {answers}: {len(survey.answers)}." if survey.answers else "Nothing is answered yet.")


def _compare(table: io.Table, answers: Path, options: Comparing, features: tables.Features, page: Serving) -> None:
    utility = _utility(table, options, features, page.image)
    tell(*utility.read_as)
    if page.serve:
        panel = asking.Panel(utility, answers, options.budget)
        cards = asking.Cards(table, page.image, [*utility.hidden, *table.expand(*features.ignore)], utility.shared)
        asking.serve(panel, cards, answers, page.host, page.port, _announce)
        n_answers = len(panel.answers)
        leaders = panel.leaders(options.top)
    else:
        interview = asking.Interview(utility, answers)
        _converse(interview, options.top, options.budget)
        n_answers = interview.n_answers
        leaders = interview.leaders(options.top)
    tell(f"Answers in {answers}: {n_answers}." if n_answers else "Nothing is answered yet.")
    if leaders is not None:
        show_table(leaders)


def _utility(
    table: io.Table, options: Comparing, features: tables.Features, picture_column: str | None
) -> "asking.ItemUtility | asking.Arena":
    if options.group is None and options.name is None:
        if table.find("prompt") and table.find("model") and table.text("model").n_unique() < len(table):
            warnings.warn("To compare answers within a prompt, pass `group='prompt'` `name='model'`.", stacklevel=2)
        return asking.ItemUtility(table, options.id, features, options.goal, picture_column)
    if options.group is None or options.name is None:
        raise InputError("`group` and `name` go together, as in `group='prompt'` `name='model'`. Add the other.")
    if others := features.given("text", "category", "columns"):
        raise InputError(f"With `name` there are no features. Leave out `{min(others)}`.")
    hidden = table.expand(*features.ignore, *filter(None, [options.id]))
    return asking.Arena(table, options.group, options.name, hidden, options.goal)


def _announce(for_judges: str, for_organiser: str) -> None:
    tell("Give the first link to the judges. The second shows the results, so keep it to yourself. Ctrl-C stops.")
    print(for_judges, for_organiser, sep="\n", flush=True)


def _converse(interview: "asking.Interview", top: int, budget: int | None) -> None:
    while budget is None or interview.n_answers < budget:
        if (pair := interview.next_pair()) is None:
            return tell("You have skipped every pair that is left.")
        tell("")
        tell(f"Question {interview.n_answers + 1}" + (f" of {budget}" if budget else ""))
        tell(*interview.shared_texts(pair[0]))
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
        if not interview.is_blind and (leaders := interview.leaders(top)) is not None:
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
