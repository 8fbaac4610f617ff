"""A self-contained HTML page: a verdict, what it is about, and sections."""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from typing import NamedTuple

import jinja2

from preflearn.report._blocks import Chart, Matrix, Ranges, Rows
from preflearn.report._terms import TERMS


class Section(NamedTuple):
    title: str
    note: str = ""
    blocks: Sequence[Chart | Matrix | Ranges | Rows] = ()


def page(
    title: str,
    verdict: Sequence[str],
    next_step: str,
    sections: Sequence[Section],
    *,
    about: Mapping[str, str],
    warnings: Sequence[str],
    read_as: Sequence[str],
) -> str:
    """The first line of the verdict is the main one."""
    texts = [" ".join([*verdict, next_step]), *(" ".join(_words_in(section)) for section in sections)]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    files = {name: resources.files(__package__).joinpath(f"page.{name}").read_text("utf-8") for name in ("html", "css")}
    return environment.from_string(files["html"]).render(
        title=title,
        style=files["css"],
        verdict=verdict,
        next_step=next_step,
        about={**about, "Made on": datetime.date.today().isoformat()},
        warnings=warnings,
        read_as=read_as[1:],
        sections=sections,
        terms=_first_uses(texts),
    )


def _words_in(section: Section) -> Iterable[str]:
    yield from (section.title, section.note)
    for block in section.blocks:
        yield from block.headers if isinstance(block, Rows) else ()


def _first_uses(texts: list[str]) -> list[dict[str, str]]:
    """Return for each text the terms that no earlier one has. "Macro F1" is not also a use of a shorter term."""
    names = {name.casefold(): name for name in sorted(TERMS, key=len, reverse=True)}
    pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, names))})s?(?![^\W\d])")
    found = []
    for text in texts:
        used = [names.pop(key) for key in dict.fromkeys(pattern.findall(text.casefold())) if key in names]
        found.append({name: TERMS[name] for name in used})
    return found
