"""Each layer imports only from itself and from below, and modules keep to public members."""

import ast
import importlib.util
import inspect
import re
import runpy
import sys
from functools import cache
from graphlib import TopologicalSorter

import pytest
from helpers import ROOT

import lagrange_da as ld

PACKAGE = ROOT / "lagrange_da"
LAYERS = [
    "core",
    "oracles averaging formats",
    "problem",
    "model",
    "mip",
    "dual",
    "search report",
    "warm_up",
    "solver",
    "families learn",
    "experiments bridges",
    "cli",
    "__main__",
]
UNSEEN = dict.fromkeys(["search", "dual"], ("model", "mip"))  # They see the flat problem only.
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
MOST_PRIVATE_USES = 20
PUBLIC = {"lagrange_da": ld, "lagrange_da.families": ld.families, "lagrange_da.learn": ld.learn}


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {name_of(path): path for path in sorted(PACKAGE.rglob("*.py"))}


def imported(source, package):
    """The modules of lagrange_da that some source imports, anywhere in it."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        for name in names:
            home, _, last = name.rpartition(".")
            if name in MODULES:
                yield name
            elif home == "lagrange_da" and last != "__version__":
                yield f"{home}.{ld._HOME[last]}"
            elif home in MODULES.keys() - {"lagrange_da"}:
                yield home


@cache
def imports():
    """What each module imports."""
    return {
        name: {*imported(path.read_text("utf-8"), name_of(path.with_name("__init__.py")))}
        for name, path in MODULES.items()
    }


def layer(module):
    """The bare package reaches as high as the experiments."""
    return [*module.split("."), "experiments"][1]


def test_imports_point_downward():
    assert {*map(layer, MODULES)} == {*LEVEL}
    wrong = [
        f"{module} imports {other}"
        for module, others in imports().items()
        for other in sorted(others)
        if (own := layer(module)) != (theirs := layer(other))
        and (LEVEL[theirs] >= LEVEL[own] or theirs in UNSEEN.get(own, ()))
    ]
    assert not wrong


def test_no_circle_of_imports():
    """Late imports count, and so do those for type checkers. The error lists a circle."""
    assert {*TopologicalSorter(imports()).static_order()} == {*MODULES}


def test_searches_do_not_reach_the_model_through_the_problem():
    uses = [
        f"{name}:{node.lineno}"
        for name, path in MODULES.items()
        if layer(name) == "search"
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute)
        and re.search(r"(problem|instance)\.model$", ast.unparse(node))
    ]
    assert not uses


@pytest.mark.parametrize(
    "source",
    [
        "import lagrange_da.report.result",
        "from lagrange_da import report",
        "from lagrange_da import Result",
        "from ..report import result",
        "def late():\n    from lagrange_da.report.result import Result",
        "if TYPE_CHECKING:\n    from lagrange_da.report.result import Result",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert [*map(layer, imported(source, "lagrange_da.core"))] == ["report"]


def test_public_names_are_documented_and_known_to_type_checkers():
    tree = ast.parse((PACKAGE / "__init__.py").read_text(encoding="utf-8"))
    typed = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)} - {None}
    assert typed - {"families"} == set(ld.__all__)
    assert all(getattr(ld, name).__doc__ for name in ld.__all__)


def private(names):
    return [name for name in names if name.startswith("_") and not name.endswith("__")]


def defined(nodes):
    own = set()
    for node in nodes:
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name, ctx=ast.Store())
            ):
                own.add(name)
    return own


def private_uses(source):
    """Each `obj._name` for a name that this source does not define, and each import of one."""
    nodes = list(ast.walk(ast.parse(source)))
    own = defined(nodes) | {"_replace", "_asdict", "_fields", "_make"}
    used = [n.attr for n in nodes if isinstance(n, ast.Attribute) and n.attr not in own]
    used += [alias.name for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names]
    return private(used)


def inner_names(source):
    """What some source takes from lagrange_da, by import or by attribute, that is not public."""
    nodes, bound, taken = list(ast.walk(ast.parse(source))), {}, []
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            bound[alias.asname or alias.name] = name
            taken.append(name)
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            taken.append(f"{bound.get(first, first)}.{rest}")
    public = tuple(f"{home}.{name}." for home, each in PUBLIC.items() for name in each.__all__)
    ours = {name for name in taken if name.startswith("lagrange_da.")} - set(PUBLIC)
    return sorted(name for name in ours if not f"{name}.".startswith(public))


def found(finder, folder):
    paths = sorted(folder.rglob("*.py"))
    assert paths
    return [
        f"{p.relative_to(ROOT)}: {name}" for p in paths for name in finder(p.read_text("utf-8"))
    ]


def test_few_private_members_are_used_from_other_modules():
    uses = found(private_uses, PACKAGE)
    assert len(uses) <= MOST_PRIVATE_USES, "\n".join(uses)


@cache
def private_members(kind):
    """Those that a class's own body defines, or sets on `self`."""
    nodes = ast.walk(ast.parse(inspect.getsource(sys.modules[kind.__module__])))
    body = next(n for n in nodes if isinstance(n, ast.ClassDef) and n.name == kind.__name__)
    return set(private(defined(ast.walk(body)))) - {"_"}


@pytest.mark.parametrize("family", ld.families.CLASSES)
def test_no_family_uses_a_private_name(family):
    home, paths = f"lagrange_da.families.{family}", (PACKAGE / "families" / family).glob("*.py")
    sources = {f"{home}.{path.stem}": path.read_text("utf-8") for path in paths}
    assert private_uses(source := "\n".join(sources.values())) == []
    for name in sources:
        for _, kind in inspect.getmembers(importlib.import_module(name), inspect.isclass):
            for parent in kind.__mro__ if kind.__module__ == name else ():
                if (module := parent.__module__).startswith("lagrange_da") and home not in module:
                    assert not private_members(kind) & private_members(parent), kind
    listed = runpy.run_path(ROOT / "docs/hooks.py")["members"](ld.Search, [])
    used = re.findall(r"(?<!lagrange_da\.)search\.(\w+)", source)
    assert set(used) <= {*listed, "rng", "bounds", "credit"}


def test_what_the_families_share_uses_no_private_name():
    paths = (PACKAGE / "families").glob("*.py")
    assert [name for path in paths for name in private_uses(path.read_text("utf-8"))] == []


@pytest.mark.parametrize("finder", [private_uses, inner_names])
def test_worked_problems_use_public_names_only(finder):
    assert found(finder, ROOT / "problems") == []


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("search._a(search._a)", 2),
        ("search._a = 1", 1),
        ("from other import _a as a, b", 1),
        ("class Child(Parent):\n    def f(self): return self._a", 1),
        ("class A:\n    def f(self, other): self._a = other._a", 0),
        ("class A:\n    _a: int\n    def _b(self, other): other._b(other._a)", 0),
        ("node._replace(x=node.__doc__)", 0),
    ],
)
def test_private_uses_are_seen(source, count):
    assert private_uses(source) == ["_a"] * count


@pytest.mark.parametrize(
    ("source", "public"),
    [
        ("import lagrange_da.search.context", False),
        ("from lagrange_da.search.context import Search", False),
        ("from lagrange_da import search", False),
        ("import lagrange_da as ld\nld.families.registry", False),
        ("import lagrange_da as ld\nld.Model.read, ld.families.SetCover", True),
        ("from lagrange_da.learn import OnlineLearner", True),
    ],
)
def test_inner_names_are_seen(source, public):
    assert (inner_names(source) == []) == public
