"""The few lines that show how a table was read."""

from collections.abc import Iterable, Mapping, Sequence

from preflearn.io._names import listed
from preflearn.io._table import Table

Roles = Mapping[str, str | Sequence[str] | None]
_SHOWN_FEATURES = 12
_SHOWN_LEFT_OUT = 40


def read_as(
    table: Table,
    roles: Roles,
    kinds: Mapping[str, Sequence[str]] | None = None,
    reasons: Mapping[str, Iterable[str | None]] | None = None,
    remarks: Iterable[str] = (),
    noun: str = "table",
) -> list[str]:
    """Account for every column: it has a role, is a feature of some kind, or is left out for one of the `reasons`."""
    columns = {role: [names] if isinstance(names, str) else names for role, names in roles.items() if names}
    kinds = {kind: names for kind, names in (kinds or {}).items() if names}
    used = {table.find(name) for names in (*columns.values(), *kinds.values()) for name in names}
    unused = [name for name in table.columns if name not in used and not table.is_within(name, used)]
    left_out = []
    for reason, names in {"ignored": table.ignored, **(reasons or {}), "not needed": unused}.items():
        meant = set(names)
        if found := [name for name in unused if name in meant]:
            left_out.append(f"{listed(found, _SHOWN_LEFT_OUT)} ({reason})")
            unused = [name for name in unused if name not in meant]
    rows = [("roles", "; ".join(f"{role.replace('_', ' ')} {listed(names)}" for role, names in columns.items()))]
    rows += [(kind, listed(names, _SHOWN_FEATURES)) for kind, names in kinds.items()]
    rows += [("left out", "; ".join(left_out)), ("skipped", "; ".join(table.skipped))]
    return [
        f"Read the {noun} as:",
        *(f"  {title:11}{text}" for title, text in rows if text),
        *map("  {}".format, remarks),
    ]
