"""For mkdocstrings: in our docstrings, a line such as `name: meaning` is an item of a list."""

import re

import griffe


class Arguments(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring is not None:
            text = re.sub(r"\n {4}(?=\S)", " ", obj.docstring.value)
            obj.docstring.value = re.sub(r"(?m)^((?:\w+, )*\w+): ", r"\n- `\1`: ", text)
