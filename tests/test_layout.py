"""The package's folders import one way only."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import cps_rs

PACKAGE = Path(cps_rs.__file__).parent
#: Each may import those after it.
LAYERS = [
    "testing",
    "plots",
    "theory",
    "_saving.retired",
    "_estimators",
    "_sklearn",
    "_models",
    "_diagnostics",
    "_distribution",
    "_tables",
    "_checks",
    "_seeds",
    "_progress",
    "_warnings",
    "_saving",
    "_records",
    "_types",
    "_core",
]
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def statements(node):
    """All of them, in functions too, except those that only a type checker reads."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield child
            yield from statements(child)


def imports(module):
    path, names = MODULES[module], set()
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in statements(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{source}.{alias.name}" for alias in node.names):
                names.add(name if name in MODULES or name == "cps_rs._core" else source)
    return {name for name in names if name.split(".")[0] == "cps_rs"}


def depth(module):
    layers = (at for at, name in enumerate(LAYERS) if f"{module}.".startswith(f"cps_rs.{name}."))
    return -1 if module == "cps_rs" else next(layers)


def test_no_module_imports_from_a_layer_above_it():
    edges = [(module, other) for module in MODULES for other in imports(module)]
    assert ("cps_rs._estimators.learning", "cps_rs._tables.arrays") in edges
    assert [(module, other) for module, other in edges if depth(other) < depth(module)] == []


def test_no_modules_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter({module: imports(module) for module in MODULES})
    assert set(order.static_order()) == {*MODULES, "cps_rs._core"}
