"""What the API page cannot read off the source."""

import inspect

import griffe

from preflearn._utils.options import Options


class SharedParameters(griffe.Extension):
    """Estimators take in their shared parameters on import, so their docstrings are read from there."""

    def on_class_instance(self, *, cls, **options):
        if cls.docstring is not None and "{shared}" in cls.docstring.value:
            cls.docstring.value = inspect.getdoc(griffe.dynamic_import(cls.path))


class OnlyOptions(griffe.Extension):
    """Users set the fields of a problem. Its methods and class variables are for `TableModel`."""

    def on_class(self, *, cls, **options):
        if cls.path.startswith(("preflearn.tables.", "preflearn.io._options.", "preflearn._utils.options.")):
            found = griffe.dynamic_import(cls.path)
            if issubclass(found, Options):
                for name in cls.members.keys() - {"__init__", *found.types()}:
                    cls.del_member(name)
