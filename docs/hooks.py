"""MkDocs hooks: the pages that lie outside docs/, and the list of public names."""

import importlib
import inspect
import re
from pathlib import Path

from mkdocs.structure.files import File

from lagrange_da.oracles.native import Native

ROOT = Path(__file__).parents[1]
PACKAGES = ["lagrange_da", "lagrange_da.families", "lagrange_da.learn"]
# Members that have plain names only because the solver's modules call them.
INTERNAL = {"aiming_below", "backward", "best_prices", "blame", "data_checksum", "of", "suggest"}
INTERNAL |= {"hold", "take_in"}
HOOKS = {"family_pricer", "family_blocks"}  # of those with that prefix, the ones for users
OF_ORACLES = {"minimize", "restrict"}  # the members of `Native` that are for users


def on_files(files, config):
    pages = {"index.md": ROOT / "README.md", "CHANGELOG.md": ROOT / "CHANGELOG.md"}
    for name, path in pages.items():
        files.append(File.generated(config, name, content=path.read_text("utf-8")))
    for path in sorted(ROOT.glob("problems/*.py")):
        page = f"# {path.name}\n\n````python\n{path.read_text('utf-8')}````\n"
        files.append(File.generated(config, f"problems/{path.stem}.md", content=page))
    return files


def on_page_markdown(markdown, page, **_):
    """Links are written for the repository, where the README lies above docs/."""
    if page.file.src_uri == "reference.md":
        return markdown + "".join(map(entries, PACKAGES))
    markdown = re.sub(r"\]\((\.\./)?problems/(\w+)\.py\)", r"](problems/\2.md)", markdown)
    return (
        markdown.replace("](../README.md", "](index.md")
        .replace("](docs/", "](")
        .replace("](../", "](")
    )


def entries(name):
    package, text = importlib.import_module(name), f"\n## `{name}`\n"
    packages = map(importlib.import_module, PACKAGES)
    public = [getattr(each, own) for each in packages for own in each.__all__]
    for each in sorted(package.__all__, key=str.lower):
        if inspect.isclass(item := getattr(package, each)) or inspect.isfunction(item):
            shown = members(item, public) if inspect.isclass(item) else []
            text += f"\n::: {item.__module__}.{item.__name__}\n    options:\n"
            text += f"      members: {shown or 'false'}\n"
    return text


def members(kind, public):
    """Those that have a docstring, and are not a public parent's."""
    parents = {base for each in kind.__mro__[1:] if each in public for base in each.__mro__}
    names = set()
    for each in {*kind.__mro__} - parents:
        if each.__module__.startswith("lagrange_da"):
            names |= {name for name in vars(each) if documented(getattr(each, name, None))}
    names -= {*dir(Native), "columns"} - OF_ORACLES if issubclass(kind, Native) else set()
    hidden = {name for name in names if name.startswith(("_", "family_"))} - HOOKS
    return sorted(names - hidden - INTERNAL)


def documented(member):
    return (inspect.isroutine(member) or isinstance(member, property)) and bool(member.__doc__)
