"""Every Python block of the manual runs. The blocks of a page share a namespace."""

import os
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {p: p.read_text("utf-8") for p in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in PAGES[p]], ids=lambda p: p.name
)
def test_the_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = PAGES[page], {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python")
    for block in blocks:
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that tracebacks name the line
        exec(compile(padding + block[1], str(page), "exec"), namespace)


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in readme] == []


def anchors(page):
    """Those that GitHub gives to the headings: a repeated one gets -1, -2, ..."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", PAGES[page]), re.MULTILINE)
    plain = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    return {f"{a}-{n}" if (n := plain[:i].count(a)) else a for i, a in enumerate(plain)}


def test_every_link_and_anchor_resolves():
    broken = []
    for page, text in PAGES.items():
        prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", text))
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
            path, _, anchor = link.partition("#")
            target = Path(os.path.normpath(page.parent / path)) if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_code_names_only_pages_that_exist():
    folders = ("lagrange_da", "problems", "benchmarks")
    code = "".join(p.read_text("utf-8") for f in folders for p in (ROOT / f).rglob("*.py"))
    assert [p for p in re.findall(r"docs/[\w-]+\.md", code) if ROOT / p not in PAGES] == []


def test_the_reference_is_up_to_date():
    made = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["page"]()
    assert made == PAGES[ROOT / "docs" / "reference.md"], "run `make reference`"
