"""The quick ways of deriving give what the plain ways would."""

import random
import re
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import tool

from callwright.derive import likeness, positive
from callwright.derive.catalogue import Catalogue, overlap
from callwright.derive.cues import Cues
from callwright.derive.draw import Draw
from callwright.derive.english import has_stem, stem
from callwright.derive.hole import at_end
from callwright.derive.pool import Pool
from callwright.derive.table import KINDS
from callwright.errors import RowError
from callwright.record import Record, decode, encode
from callwright.schema import read_tool
from callwright.text import spaced, squeezed, words
from callwright.text.automaton import finder


def texts(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=10).map("".join)


@given(texts("then", "Once", "s", "_", "7", "é", " ", ",", "\n", "’"))
def test_cues_are_whole_words_in_any_case(text):
    assert Cues("thens?|once").are_in(text) == bool(re.search(r"(?i)\b(?:thens?|once)\b", text))


@given(texts("Pier", "7", "_", " ", "  ", ", ", "\n", "é", "潮"))
def test_words_joined_without_being_listed(text):
    assert (spaced(text), squeezed(text)) == (" ".join(words(text)), "".join(words(text)))


@pytest.mark.parametrize(
    "pattern",
    [r"first(?<!the first)(?:ly)? ", r"(?<!the )first(?!ly)", r"\bly\b|^\d", r"^\w+\.de$", "ly$"],
)
def test_the_automaton_finds_what_re_does(pattern):
    finds, pieces = finder(pattern), ("the ", "first", "ly", " ", "7", "٧", "ü", ".de", "\n")
    for text in map("".join, product(("", *pieces), repeat=4)):
        assert finds(text) == bool(re.search(pattern, text)), text


@given(texts("of ", "a ", "x", "big ", " ", "."))
def test_a_search_of_the_end_finds_what_a_search_of_the_whole_does(text):
    pattern = re.compile(r"(?:^|\b)of a (?:\w+ )?\w+$")
    assert repr(at_end(pattern, text, 4)) == repr(pattern.search(text))


@given(texts("Cit", "y", "ies", "e", "ing", "s", " ", "ｃ"), st.sampled_from(["city", "cit", "s"]))
def test_a_stem_is_found_in_each_of_its_forms(text, wanted):
    assert has_stem(text, wanted) == (wanted in map(stem, words(text)))


def test_the_catalogue_gives_the_tools_that_share_most():
    rng = random.Random(0)
    vocabulary = [f"w{n}" for n in range(40)] + ["the", "of", "for"]
    rare = [f"r{n}" for n in range(100)]
    described = [" ".join([*rng.sample(vocabulary, 8), rng.choice(rare)]) for _ in range(300)]
    tools = [read_tool(tool(f"t{n}", text)) for n, text in enumerate(described)]
    asked = {"the", "of", "unknown", *vocabulary[:12], *rare[:50]}
    found = [overlap(asked, each) for each in Catalogue(tools).closest(asked, 20, rng)]
    assert sorted(found) == sorted(overlap(asked, each) for each in tools)[-20:]
    assert found[0] >= 0.85 * max(found)
    assert list(Catalogue([]).closest(asked, 20, rng)) == []


def test_every_tool_of_a_large_pool_can_be_a_lookalike():
    tools = tuple(read_tool(tool(f"t{n}", "Does a thing.")) for n in range(9100))
    pool = Pool([Record(tools=tools)])
    catalogues = {pool.catalogue(turn) for turn in range(1000)}
    found = [t.name for c in catalogues for t in c.closest({"thing"}, 9100, random.Random(0))]
    assert len(catalogues) > 1 and sorted(found) == sorted(t.name for t in tools)


def test_rows_do_not_depend_on_what_is_remembered(real, monkeypatch):
    lines = (real.folder / "train.jsonl").read_bytes().splitlines()
    parents = [record for record in map(decode, lines) if record.kind == "source"][:200]
    pool, kinds = Pool(parents), [name for name, kind in KINDS.items() if kind.make]

    def made(kind, parent):
        try:
            return [*map(encode, KINDS[kind].make(parent, Draw(random.Random(1), pool, 0)))]
        except RowError as error:
            return error.reason

    shared = {(kind, p.id): made(kind, p) for p in parents for kind in kinds}
    monkeypatch.setattr(positive, "_MOST_REMEMBERED", 0)
    monkeypatch.setattr(likeness, "_PROFILES_IN_A_GENERATION", 50)
    assert {(kind, p.id): made(kind, p) for kind in reversed(kinds) for p in parents} == shared
    assert sum(isinstance(rows, list) for rows in shared.values()) > 400
