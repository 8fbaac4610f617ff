"""Programs depend on every line of public_names.txt, so none may change. To list a new name or flag, run this file."""

import inspect
import re
from pathlib import Path
from typing import get_type_hints

import typer

import preflearn
from preflearn.cli._app import app

PINNED = Path(__file__).with_name("public_names.txt")


def parameters(name, function):
    """A line per parameter, so that a further keyword changes no earlier line."""
    yield name
    listed = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for position, one in enumerate(listed):
        place = "*" if one.kind is one.KEYWORD_ONLY else position
        if not one.name.startswith("_"):
            yield f"{name}({place}: {one.replace(annotation=one.empty)})"


def names(name, thing):
    if inspect.ismodule(thing):
        for member in thing.__all__:
            if thing is preflearn or member not in preflearn.__all__:
                yield from names(f"{name}.{member}", getattr(thing, member))
        return
    yield from parameters(name, thing)
    if thing is preflearn.Trees:  # A scorer's methods are for the margin machines alone.
        return
    owners = [owner for owner in getattr(thing, "__mro__", ()) if owner.__module__.startswith("preflearn")]
    for member in sorted(
        {member for owner in owners for member in vars(owner) if not member.startswith(("_", "set_"))}
    ):
        value = getattr(thing, member)
        if inspect.isroutine(value):
            yield from parameters(f"{name}.{member}", value)
        elif isinstance(value, property):
            yield f"{name}.{member}"


def flags():
    commands = typer.main.get_command(app).commands
    for function in (command.callback for command in app.registered_commands):
        for one in commands[function.__name__].params:
            annotation = str(get_type_hints(function).get(one.name))
            for choice in ["", *re.findall(r"'(.*?)'", annotation if "Literal" in annotation else "")]:
                yield from (f"preflearn {function.__name__} {flag} {choice}".strip() for flag in one.opts)


def surface():
    return [*names("preflearn", preflearn), *flags()]


def test_the_public_names_signatures_and_flags_are_the_pinned_ones():
    assert set(surface()) == set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
