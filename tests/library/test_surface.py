"""The public API only grows. Each ``surface-*.json`` was once offered: never edit one."""

import doctest
import inspect
import json
import re
import runpy
from pathlib import Path

import docstring_parser
import pytest

import callwright

HERE = Path(__file__).parent
SURFACE = runpy.run_path(str(HERE / "surface.py"))
MODULES = (callwright, callwright.envs, callwright.plugins, callwright.types)
PUBLIC = {name: getattr(module, name) for module in MODULES for name in module.__all__}


def breaks(old, new):
    """What would stop a call that suited the old parameters."""
    by_position = [p for p in old if not p.startswith(("*", "..."))]
    now = {p.lstrip("*").partition("=")[0]: p.lstrip("*") for p in new}
    found = [
        p
        for p, q in zip(by_position, [*new, *[""] * len(old)], strict=False)
        if p.partition("=")[0] != q.partition("=")[0]
    ]
    for parameter in (p.lstrip("*") for p in old):
        name, has_default, _ = parameter.partition("=")
        if (kept := now.pop(name, None)) is None or (has_default and kept != parameter):
            found.append(parameter)
    return found + [p for p in now.values() if "=" not in p and not p.startswith("...")]


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        (["a", "b=1", "*c=2", "*d=3"], False),
        (["a=0", "b=1", "c=2"], False),
        (["b=1", "a", "*c=2"], True),
        (["a", "*b=1", "*c=2"], True),
        (["a", "b=1", "*c=3"], True),
        (["a", "b=1"], True),
        (["a", "b=1", "*c=2", "*d"], True),
    ],
)
def test_the_comparison_tells_growth_from_a_break(new, broken):
    assert bool(breaks(["a", "b=1", "*c=2"], new)) == broken


@pytest.mark.parametrize("path", sorted(HERE.glob("surface-*.json")), ids=lambda path: path.stem)
def test_nothing_that_was_offered_is_gone_or_changed(path):
    offered, now = json.loads(path.read_text("utf-8")), SURFACE["surface"]()
    assert offered.keys() <= now.keys()
    lost = {
        name: sorted(set(old) - set(now[name])) if " " in name else breaks(old, now[name])
        for name, old in offered.items()
    }
    assert {name: what for name, what in lost.items() if what} == {}


def test_every_type_in_a_public_signature_can_be_imported():
    functions = [value for value in PUBLIC.values() if inspect.isfunction(value)]
    hints = [hint for function in functions for hint in function.__annotations__.values()]
    used = {kind for hint in hints for kind in SURFACE["own_types"](hint)}
    assert len(used) > 20
    assert [kind for kind in used if PUBLIC.get(kind.__name__) is not kind] == []


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])])
def test_a_public_function_documents_every_argument_and_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    described = docstring_parser.parse(text, docstring_parser.DocstringStyle.GOOGLE)
    named = {word for each in described.params for word in re.findall(r"\w+", each.arg_name)}
    assert named == set(inspect.signature(PUBLIC[name]).parameters)
    assert PUBLIC[name].__name__ in text.partition("\nExample")[2]


@pytest.mark.parametrize("name", ["Tool", "Call", "Message", "Task", "Fault"])
def test_a_class_that_users_build_documents_every_attribute_and_an_example_that_runs(name):
    text = inspect.getdoc(PUBLIC[name])
    described = docstring_parser.parse(text, docstring_parser.DocstringStyle.GOOGLE)
    assert [each.arg_name for each in described.params] == list(PUBLIC[name].__annotations__)
    example = doctest.DocTestParser().get_doctest(text, PUBLIC, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed


def test_the_guide_names_every_public_name():
    guide = (HERE.parents[1] / "docs/reference/library.md").read_text("utf-8")
    names = [*callwright.__all__, *callwright.plugins.__all__]
    assert [name for name in names if f"`{name}" not in guide] == []
