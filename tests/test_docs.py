"""Every Python block of the manual runs. The blocks of a page share a namespace."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {p: p.read_text("utf-8") for p in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}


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


def test_the_code_names_only_pages_that_exist():
    folders = ("lagrange_da", "problems", "benchmarks")
    code = "".join(p.read_text("utf-8") for f in folders for p in (ROOT / f).rglob("*.py"))
    assert [p for p in re.findall(r"docs/[\w-]+\.md", code) if ROOT / p not in PAGES] == []


def test_the_site_has_every_page():
    site = (ROOT / "mkdocs.yml").read_text("utf-8")
    assert [p.name for p in ROOT.glob("docs/*.md") if f" {p.name}" not in site] == []


def test_the_gallery_quotes_the_scripts():
    sections = PAGES[ROOT / "docs" / "worked-problems.md"].split("\n## ")
    quoted = [each for each in sections if "```py\n" in each]
    assert len(quoted) > 10
    for section in quoted:
        script = (ROOT / re.search(r"problems/\w+\.py", section)[0]).read_text("utf-8")
        lines = re.search(r"```py\n(.*?)```", section, re.DOTALL)[1].splitlines()
        assert [each for each in lines if each.strip() not in script] == []


def test_the_readme_shows_what_its_example_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    readme = PAGES[ROOT / "README.md"]
    exec(BLOCK.search(readme)[1], {})
    assert f"```text\n{capsys.readouterr().out}```" in readme
