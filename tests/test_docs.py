"""The examples in the README, the manual and the docstrings."""

import ast
import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import cps_rs
import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}

matplotlib.use("Agg")


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(PAGES[page]), page, "exec"), {"__name__": "__main__"})


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(cps_rs.__path__, "cps_rs.")]
    results = []
    for module in map(importlib.import_module, names):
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
