"""Write reference.md from the docstrings of the public names. Run it with `make reference`.

Signatures are taken from the source as it is written, so the page does not depend on the version
of Python or of any library.
"""

import ast
import importlib
import inspect
import re
import sys
import textwrap
from functools import cache
from pathlib import Path

PAGE = Path(__file__).with_name("reference.md")
PACKAGES = ["lagrange_da", "lagrange_da.families", "lagrange_da.learn"]
WIDTH = 100
# Members that have plain names only because the solver's modules call them.
INTERNAL = {"data_checksum", "backward", "of", "aiming_below"}
INTERNAL |= {"blame"}
HOOKS = {"family_pricer", "family_blocks"}  # of those with that prefix, the ones for users
GIVEN = {"Node", "Program", "Search"}  # to users, who never call their constructors
SHOWN = {"Native": {"minimize", "restrict"}}  # of a parent whose other members are all such
HEAD = """# Reference

Every public name, with its signature and docstring. `make reference` writes this page from the
source. `Floats`, `Ints` and `Flags` are numpy arrays of float64, int64 and bool.
"""


@cache
def definitions(module):
    """The syntax tree of each class and function of a module, by name."""
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {n.name: n for n in tree.body if isinstance(n, ast.ClassDef | ast.FunctionDef)}


def call(name, arguments, returns=""):
    line = f"{name}({', '.join(arguments)}){returns}"
    if len(line) > WIDTH:
        line = f"{name}(\n" + "".join(f"    {each},\n" for each in arguments) + f"){returns}"
    return line


def hint(annotation):
    quoted = isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)
    return annotation.value if quoted else ast.unparse(annotation)


def argument(name, annotation, default=None):
    text = name + (f": {hint(annotation)}" if annotation else "")
    if isinstance(default, ast.Call) and ast.unparse(default.func) == "field":
        options = {each.arg: each.value for each in default.keywords}
        factory = options.get("default_factory")
        default = ast.Call(factory, [], []) if factory else options.get("default")
    return text + (f" = {ast.unparse(default)}" if default else "")


def signature(name, function):
    given = function.args
    plain = [*given.posonlyargs, *given.args]
    pairs = [*zip(plain, [None] * (len(plain) - len(given.defaults)) + given.defaults, strict=True)]
    listed = [argument(a.arg, a.annotation, d) for a, d in pairs if a.arg not in ("self", "cls")]
    if given.vararg or given.kwonlyargs:
        listed.append(f"*{given.vararg.arg}" if given.vararg else "*")
    named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    listed += [argument(a.arg, a.annotation, default) for a, default in named]
    listed += [f"**{given.kwarg.arg}"] if given.kwarg else []
    shown = function.returns and function.name != "__init__"
    returns = f" -> {hint(function.returns)}" if shown else ""
    if any("property" in ast.unparse(each) for each in function.decorator_list):
        return name + returns.replace(" ->", ":", 1)
    return call(name, listed, returns)


def prose(node):
    """A docstring as Markdown: a line such as `name: meaning` starts an item of a list."""
    text = re.sub(r"\n {4}(?=\S)", "\n  ", ast.get_docstring(node) or "")
    return re.sub(r"^((?:\w+, )*\w+): ", r"- `\1`: ", text, flags=re.MULTILINE)


def entry(level, name, code, text):
    parts = [f"{'#' * level} `{name}`", code and f"```py\n{code}\n```", text]
    return "\n\n".join(filter(None, parts)) + "\n"


def class_entries(name, kind, public, listed_at):
    """A class and its documented members. Inherited ones are described only once."""
    ours = [each for each in kind.__mro__ if each.__module__.split(".")[0] == "lagrange_da"]
    nodes = {each: definitions(each.__module__)[each.__name__] for each in ours}
    parent = next((each for each in ours[1:] if each in public), None)
    members, fields, constructor = {}, {}, None
    for each, node in reversed(nodes.items()):
        inherited = parent is not None and each in parent.__mro__
        for member in node.body:
            if isinstance(member, ast.AnnAssign) and not member.target.id.startswith("_"):
                fields[member.target.id] = member
            elif isinstance(member, ast.FunctionDef) and member.name == "__init__":
                constructor = member
            elif isinstance(member, ast.FunctionDef) and not inherited:
                shown = member.name == "__call__" or not member.name.startswith("_")
                shown &= member.name in SHOWN.get(each.__name__, {member.name} - INTERNAL)
                shown &= not member.name.startswith("family_") or member.name in HOOKS
                if shown and ast.get_docstring(member):
                    members[member.name] = member
    code = constructor and signature(name, constructor)
    if not code and (made := getattr(kind, "__dataclass_fields__", getattr(kind, "_fields", ()))):
        listed = [fields[each] for each in made if each in fields]
        texts = [argument(f.target.id, f.annotation, f.value) for f in listed]
        named = [i for i, f in enumerate(listed) if "kw_only=True" in ast.unparse(f)]
        plain = [text for i, text in enumerate(texts) if i not in named]
        code = call(name, plain + ["*"] * bool(named) + [texts[i] for i in named])
    text = prose(nodes[kind]) + (
        f"\n\nIt has the members of `{parent.__name__}`." if parent else ""
    )
    yield entry(3, name, None if name in GIVEN else code, text)
    if shared := [f"`{listed_at[m]}`" for _, m in sorted(members.items()) if m in listed_at]:
        yield textwrap.fill(f"It shares {', '.join(shared)}.", WIDTH) + "\n"
    for key, member in sorted(members.items()):
        if member not in listed_at:
            listed_at[member] = f"{name}.{key}"
            yield entry(4, f"{name}.{key}", signature(key, member), prose(member))


def page():
    """The text of reference.md."""
    packages = [importlib.import_module(name) for name in PACKAGES]
    names = {
        p: {name: getattr(p, name) for name in sorted(p.__all__, key=str.lower)} for p in packages
    }
    public = [item for each in names.values() for item in each.values() if inspect.isclass(item)]
    parts, listed_at = [HEAD], {}
    for package, items in names.items():
        parts.append(f"## `{package.__name__}`\n")
        for name, item in items.items():
            if inspect.isclass(item):
                parts += class_entries(name, item, public, listed_at)
            elif inspect.isfunction(item):
                node = definitions(item.__module__)[item.__name__]
                parts.append(entry(3, name, signature(name, node), prose(node)))
            else:
                parts.append(entry(3, name, None, f"An oracle's reply: {item.value}."))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
