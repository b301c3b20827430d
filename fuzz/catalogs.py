"""Fuzz the reader of tool files: any file gives a clear error, or tools that can be stored."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any

import atheris
import campaign
import msgspec
import yaml
from mutation import Pieces, lines

with atheris.instrument_imports(include=["callwright"]):
    from callwright import CallwrightError, Tool
    from callwright.catalog import read_catalog, tool_to_dict
    from callwright.schema import read_tool

SHELF = {"$ref": "#/components/schemas/Shelf"}
BODY = {"content": {"application/json": {"schema": SHELF}}}
ID = {"name": "id", "in": "path", "type": "array", "items": {"type": "file"}}
FIELDS = {"up": {"allOf": [SHELF], "nullable": True}, "at": {"readOnly": True, "minimum": "1"}}
OPENAPI = {
    "openapi": "3.0.3",
    "paths": {
        "/{id}": {"parameters": [ID], "put": {"requestBody": BODY, "responses": {"200": BODY}}}
    },
    "components": {"schemas": {"Shelf": {"properties": FIELDS, "required": ["at"]}}},
}
MCP = {
    "jsonrpc": "2.0",
    "result": {"tools": [{"name": "a", "inputSchema": {"properties": FIELDS}}]},
}
PIECES = Pieces()


def check(data: bytes) -> None:
    campaign.FILE.write_bytes(data)
    with suppress(CallwrightError):
        entries = list(read_catalog(campaign.FILE, "tools"))
        for tool in (entry.tool for entry in entries if isinstance(entry.tool, Tool)):
            stored = msgspec.json.encode(tool_to_dict(tool)).decode()
            assert read_tool(stored).name == tool.name, "a tool changes when stored"


def seeds(folders: list[Path]) -> Iterator[bytes]:
    """An OpenAPI document and an MCP reply, and the JSON files in ``folders``."""
    paths = sorted(path for folder in folders for path in folder.rglob("*.json"))
    documents = [OPENAPI, MCP]
    for path in paths:
        with suppress(ValueError):
            documents.append(json.loads(path.read_bytes()))
    PIECES.add_texts(_containers([OPENAPI])[0].decode().splitlines())
    for document in documents:
        PIECES.add_row(document)
        yield lines([document])


def mutate(data: bytes, seed: int) -> bytes | None:
    return PIECES.change_file(data, Random(seed), _containers)


def _containers(found: list[Any]) -> list[bytes]:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return [yaml.dump_all(found, Dumper=dumper).encode()]


if __name__ == "__main__":
    campaign.run("catalogs", check, seeds, mutate)
