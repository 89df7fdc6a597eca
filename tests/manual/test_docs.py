"""The examples in the README, the manual and the docstrings.

A text block that directly follows a Python block quotes its output. To rewrite those quotations,
and the pictures of `DRAWN`, run this file as a script with the pages as its arguments.
"""

import ast
import contextlib
import doctest
import importlib
import io
import pkgutil
import re
import sys
import tempfile
from pathlib import Path

import cps_rs
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(
    r"^```python\n(?P<code>(?s:.*?))^```\n"
    r"(?:\n```text\n(?P<output>(?s:.*?))^```\n)?"
    r"(?:\n!\[.*\]\((?P<picture>.*)\))?",
    re.M,
)
NUMBER = re.compile(r"(?:(?<![\w.])-)?\d+(?:,\d{3})*(?:\.\d*)?")
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text("utf-8"))
]
#: The pages whose pictures are drawn by the code above them.
DRAWN = ("tutorial.md", "prices.md")

plt.switch_backend("Agg")


def run(page):
    """Yields each example of a page with what it printed, while its figure is still open."""
    names = {"__name__": "__main__"}
    for example in EXAMPLE.finditer(page.read_text("utf-8")):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example["code"], page.name, "exec"), names)
        yield example, printed.getvalue()
        plt.close("all")


def is_near(quoted, printed):
    """Within 5%, or one in the last digit, or 0.03 for a probability."""
    digits = len(quoted.partition(".")[2].rstrip("0"))
    a, b = (float(number.replace(",", "")) for number in (quoted, printed))
    return abs(a - b) <= 1.001 * max(0.05 * abs(a), 10.0**-digits, 0.03 * (abs(a) < 1))


def agrees(quoted, printed):
    """Fitted models vary a little with the processor, so each number need only be near."""
    if NUMBER.sub(" # ", quoted).split() != NUMBER.sub(" # ", printed).split():
        return False
    return all(map(is_near, NUMBER.findall(quoted), NUMBER.findall(printed), strict=True))


def test_a_quotation_may_differ_only_slightly():
    assert agrees("width 10,000 p 0.90", "width  9,800 p 0.88")
    assert not agrees("width 10,000 p 0.90", "width 12,000 p 0.90")
    assert not agrees("width 10,000 p 0.90", "width 10,000 p 0.70")
    assert not agrees("width 10,000", "width inf")
    assert not agrees("low -5", "low 5")
    assert not agrees("1 2 3 4 5 6 7 8 9 10", "1 2 3 4 5 6 7 8 9 1000")


def marked(page):
    needs_all_peers = "from ngboost" in page.read_text("utf-8")
    return pytest.param(page, id=page.name, marks=[pytest.mark.all_peers] * needs_all_peers)


@pytest.mark.parametrize("page", list(map(marked, PAGES)))
def test_a_page_runs_and_prints_what_it_quotes(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        for example, printed in run(page):
            assert example["output"] is None or agrees(example["output"], printed), printed
    except ModuleNotFoundError as error:
        if error.name.startswith("cps_rs"):
            raise
        pytest.skip(f"{error.name} is not installed")


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: cps_rs\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert set(cps_rs.__all__) - {"__version__"} <= set(listed)


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(cps_rs.__path__, "cps_rs.")]
    results = []
    for module in map(importlib.import_module, names):
        if not module.__file__.endswith(".py"):
            continue
        # Public objects give their module as cps_rs, so each is looked for where it is defined.
        tree = ast.parse(Path(module.__file__).read_text("utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                text, where = ast.get_docstring(node) or "", module.__name__
                test = doctest.DocTestParser().get_doctest(
                    text, dict(vars(module)), where, where, 0
                )
                results.append(doctest.DocTestRunner().run(test))
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def refresh(page):
    text, changes = page.read_text("utf-8"), []
    for example, printed in run(page):
        if example["output"] is not None:
            changes.append((*example.span("output"), printed))
        if example["picture"] and page.name in DRAWN:
            plt.savefig(page.parent / example["picture"], dpi=100, bbox_inches="tight")
    for start, end, printed in reversed(changes):
        text = text[:start] + re.sub(r" +$", "", printed, flags=re.M) + text[end:]
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    pages = [Path(name).resolve() for name in sys.argv[1:]] or PAGES
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for page in pages:
            refresh(page)
