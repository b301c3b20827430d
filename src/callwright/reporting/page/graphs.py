"""The page for a graph of tools."""

import math
from collections import Counter
from collections.abc import Sequence

from callwright.errors import clipped
from callwright.reporting.page.cells import Draft, alone, as_json, tool_draft
from callwright.reporting.page.model import (
    Arc,
    Bar,
    Bars,
    Browser,
    Card,
    Network,
    Node,
    Page,
    Section,
    Table,
    Tile,
)
from callwright.seeding import rng
from callwright.synthesis.collect import COMPLETED
from callwright.synthesis.tool_fields import declares_output
from callwright.synthesis.tool_graph import Edge, Graph, sweeps

_KINDS = {
    "schema": ("from an output schema", "s0"),
    "assumed": ("output assumed", "s1"),
    "random": ("random", "s5"),
}
_DRAWN_TOOLS = 60
_DRAWN_EDGES = 3
_LONGEST_LABEL = 26
_RADIUS = 250
_LISTED = 10
_BROWSED = 500

_Onward = list[list[Edge]]


def graph_page(graph: Graph, title: str, seed: int) -> Page:
    onward: _Onward = [[] for _ in graph.tools]
    for edge in graph.edges:
        onward[edge.source].append(edge)
    linked = [edge for edge in graph.edges if edge.kind != "random"]
    touched = {end for edge in linked for end in (edge.source, edge.target)}
    size, walks = len(graph.tools), next(sweeps(graph, seed))
    bare = sum(not declares_output(tool) for tool in graph.tools)
    confirmed = sum(edge.confirmed for edge in linked)
    tiles = [
        Tile("Tools", f"{size:,}", f"{size - bare:,} with an output schema"),
        Tile("Edges", f"{len(graph.edges):,}", f"{confirmed:,} confirmed by a model"),
        Tile("Linked tools", f"{len(touched):,}", "by more than chance"),
        Tile("Walks in a sweep", f"{len(walks):,}", _lengths(walks)),
    ]
    warnings = [
        f"{bare:,} of {size:,} tools declare no output, so their edges rest on their descriptions. "
        "A model can write the schemas: see --complete in callwright graph."
    ] * (bare > size / 2)
    routes = [(" → ".join(graph.tools[p].name for p in w), len(w)) for w in walks[:_LISTED]]
    sections = [
        _map(graph, onward),
        Section(
            "Edges", "A score is the similarity of an output and an input.", _bars(graph, linked)
        ),
        Section(
            "Walks",
            "Each is the outline of one dialogue.",
            [Table("The first walks", ("Walk", "Tools"), routes, wide=True)],
        ),
    ]
    return Page("graph", title, tiles, warnings, sections, _browser(graph, onward, touched, seed))


def _lengths(walks: Sequence[Sequence[int]]) -> str:
    return f"of {min(map(len, walks))} to {max(map(len, walks))} tools"


def _map(graph: Graph, onward: _Onward) -> Section:
    chosen = _neighbourhood(graph, onward)
    angles = {place: 2 * math.pi * (n / len(chosen) - 0.25) for n, place in enumerate(chosen)}
    nodes = []
    for place, angle in angles.items():
        inside = [edge for edge in onward[place] if edge.target in angles]
        drawn = [e for n, e in enumerate(inside) if n < _DRAWN_EDGES or e.kind == "random"]
        name = graph.tools[place].name
        label = clipped(name, _LONGEST_LABEL)
        arcs = [
            Arc(_curve(angle, angles[e.target]), _KINDS[e.kind][1], f"{name} → {_told(graph, e)}")
            for e in drawn
        ]
        nodes.append(Node(label, name, round(math.degrees(angle), 2), arcs))
    part = f"These are {len(chosen)} tools around the one that most others lead to. "
    return Section(
        "Map",
        f"{part * (len(chosen) < len(graph.tools))}Each tool is drawn with its {_DRAWN_EDGES} "
        "best edges and its random ones. Point at a tool to pick them out.",
        [Network("What can follow what", nodes, _RADIUS, list(_KINDS.values()))],
    )


def _neighbourhood(graph: Graph, onward: _Onward) -> list[int]:
    """Tools near the busiest one, in an order that keeps close ones side by side."""
    arriving = Counter(edge.target for edge in graph.edges if edge.kind != "random")
    starts = sorted(range(len(graph.tools)), key=lambda place: -arriving[place])
    chosen: list[int] = []
    for start in starts:
        waiting = [start]
        for place in waiting:
            if place not in chosen and len(chosen) < _DRAWN_TOOLS:
                chosen.append(place)
                waiting += [e.target for e in onward[place][:_DRAWN_EDGES] if e.kind != "random"]
    ordered, stack = [], chosen[::-1]
    while stack:
        if (place := stack.pop()) in chosen and place not in ordered:
            ordered.append(place)
            stack += [e.target for e in onward[place][:_DRAWN_EDGES][::-1] if e.kind != "random"]
    return ordered


def _curve(start: float, end: float) -> str:
    """An SVG path that bows inwards, the more so the further it goes, and ends in an arrowhead."""

    def at(angle: float, radius: float) -> str:
        return f"{radius * math.cos(angle):.1f} {radius * math.sin(angle):.1f}"

    gap = abs(math.remainder(end - start, 2 * math.pi)) / math.pi
    bend, tip = _RADIUS * 0.82 * (1 - gap) ** 2, _RADIUS - 6
    return (
        f"M{at(start, _RADIUS)}C{at(start, bend)} {at(end, bend)} {at(end, tip)}"
        f"M{at(end - 0.014, tip - 7)}L{at(end, tip)} {at(end + 0.014, tip - 7)}"
    )


def _told(graph: Graph, edge: Edge) -> str:
    name = graph.tools[edge.target].name
    return f"{name}, at random" if edge.kind == "random" else f"{name}: {_passing(edge)}"


def _passing(edge: Edge) -> str:
    return f"{edge.output or 'the result'} → {edge.input} ({edge.score:.2f})"


def _bars(graph: Graph, linked: Sequence[Edge]) -> list[Bars]:
    tenths = Counter((min(int(edge.score * 10), 9), edge.kind) for edge in linked)
    scores = []
    for tenth in sorted({tenth for tenth, _ in tenths}, reverse=True):
        counts = [tenths[tenth, "schema"], tenths[tenth, "assumed"]]
        scores.append(
            Bar(f"{tenth / 10:.1f} to {(tenth + 1) / 10:.1f}", counts, f"{sum(counts):,}")
        )
    busiest = Counter(edge.target for edge in linked).most_common(_LISTED)
    return [
        Bars("Edges by score", scores, list(_KINDS.values())[:2]),
        Bars(
            "Tools that most others lead to",
            [Bar(graph.tools[place].name, [count], f"{count:,}") for place, count in busiest],
        ),
    ]


def _browser(graph: Graph, onward: _Onward, touched: set[int], seed: int) -> Browser:
    size = len(graph.tools)
    places = sorted(rng(seed, "graph page").sample(range(size), min(size, _BROWSED)))
    cards = []
    for place in places:
        tool = graph.tools[place]
        own = [tool_draft(tool)]
        if tool.output_schema:
            own.append(Draft("returns", code=as_json(tool.output_schema)))
        if added := tool.extras.get(COMPLETED):
            own.append(Draft("completed", code=as_json(added)))
        after = [
            Draft(
                edge.kind,
                ("confirmed",) * edge.confirmed,
                graph.tools[edge.target].description,
                _told(graph, edge),
            )
            for edge in onward[place]
        ]
        facets = {
            "links": "linked" if place in touched else "not linked",
            "output": "has a schema" if declares_output(tool) else "not declared",
        }
        blocks = [("Tool", alone(own)), ("Leads to", alone(after))]
        cards.append(Card(f"tools[{place}]", tool.name, facets, "", None, blocks))
    shown = "Every tool" if len(places) == size else f"A sample of {len(places):,} tools"
    return Browser("Tools", f"{shown}, with what can follow each.", cards)
