"""What the page needs of a study, whether it asks about pairs or about the sets of a design."""

from typing import Any, Literal, NamedTuple, Protocol, Self

Shown = tuple[int, ...]
"""The rows of one question, in the order of their cards."""


class Turn(NamedTuple):
    """What a judge sees."""

    rows: Shown | None
    n_own: int
    n_done: int
    n_wanted: int | None
    """With `n_done`, the progress to show."""
    ending: Literal["waiting", "full", "skipped", "done"] | None = None
    """Why there is no question: others hold the last ones, the budget is reached, or none is left but the skipped."""
    skipped: Shown | None = None
    """The question that Undo brings back, if the judge's last reply was a skip."""


class Reply(NamedTuple):
    action: str
    rows: Shown
    n_own: int
    """How many answers its judge had given, so that an undo which arrives twice counts once."""
    picks: tuple[int, ...] = ()
    """The places of the chosen card and, for MaxDiff, of the worst. A tie has none."""


class Study(Protocol):
    """Use it in a `with` block. Any thread may call its methods."""

    kind: Literal["pair", "choice", "best-worst"]

    def __enter__(self) -> Self: ...

    def __exit__(self, *details: object) -> None: ...

    def row_keys(self) -> list[str]:
        """Return what tells each row apart, whatever their order. Judges get only opaque forms of these."""

    def judges(self) -> set[str]: ...

    def turn(self, judge: str) -> Turn: ...

    def take(self, judge: str, reply: Reply) -> None:
        """A reply that arrives twice, even across a restart, counts once."""

    def results(self) -> dict[str, Any]:
        """Return what the organiser's page shows."""
