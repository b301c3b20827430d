"""The operations of an OpenAPI 2 or 3 document, as tools."""

import re
import warnings
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from callwright.catalog.openapi_schemas import MOST_SCHEMA_BYTES, Schemas, follow, is_true
from callwright.errors import CallwrightError, InputWarning, RowError
from callwright.files.rows import DEEPEST_VALUE, decode_json, is_too_deep
from callwright.files.streams import read_text
from callwright.files.yaml import yaml_documents
from callwright.record import Json, Tool, as_object
from callwright.schema import read_tool
from callwright.schema.normalize import is_schema
from callwright.schema.refs import pointer_to

MOST_DOCUMENT_BYTES = 64 << 20

_PARTS = "x-callwright-files"
_PART_SUFFIXES = (".json", ".yaml", ".yml")
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
# The specification says to ignore the first three. Many documents declare their key only here.
_TRANSPORT_HEADER = re.compile(
    r"accept|content-type|authorization"
    r"|(?:[\w-]+-)?(?:api[-_]?(?:key|token)|(?:auth|access)[-_]token|subscription-key)"
)
_NOT_OF_THE_VALUE = ("name", "in", "required", "collectionFormat", "allowEmptyValue", "style")
# An object with no rule but these can be laid out as the tool's own inputs.
_PLAIN_OBJECT = frozenset(
    {"type", "properties", "required", "title", "description", "examples", "deprecated"}
)


@dataclass(frozen=True, slots=True)
class _Input:
    name: str
    place: str
    """path, query, header, cookie or formData; body for a field of it; whole_body."""
    schema: Any
    required: bool


def is_openapi(value: Json) -> bool:
    return any(isinstance(value.get(key), str | float | int) for key in ("openapi", "swagger"))


def bundle(document: Json, path: Path, label: str) -> list[Path]:
    """Put the files that the document refers to inside it, and make each ``$ref`` local.

    Only JSON and YAML files under the document's own folder are read, and no hidden ones. Any
    other ``$ref`` stays as it is, and so leads nowhere. Gives the files that were read.
    """
    root = path.absolute().parent.resolve()
    main = root / path.name
    pointers = {main: ""}
    parts: Json = {}
    waiting: list[tuple[Path, Any]] = [(main, document)]
    room = MOST_DOCUMENT_BYTES
    for file, value in waiting:
        for node in _references(value):
            address, _, fragment = node["$ref"].partition("#")
            if (target := _part(root, file, address) if address else file) is None:
                continue
            if target not in pointers:
                name = target.relative_to(root).as_posix()
                try:
                    parts[name], size = _read_part(target, room)
                except (RowError, OSError) as error:
                    raise CallwrightError(f"{label}: in {name}, {error}. Fix that file.") from None
                room -= size
                pointers[target] = quote(pointer_to(_PARTS, name))
                waiting.append((target, parts[name]))
            node["$ref"] = f"#{pointers[target]}{fragment}"
    document[_PARTS] = parts
    return [file for file, _ in waiting[1:]]


def _references(value: Any) -> Iterator[Json]:
    waiting, seen = [value], set()  # a YAML alias puts one object in several places
    while waiting:
        if isinstance(node := waiting.pop(), dict | list) and id(node) not in seen:
            seen.add(id(node))
            waiting += node.values() if isinstance(node, dict) else node
            if isinstance(node, dict) and isinstance(node.get("$ref"), str):
                yield node


def _part(root: Path, referrer: Path, address: str) -> Path | None:
    try:
        target = (referrer.parent / unquote(address)).resolve()
        hidden = any(part.startswith(".") for part in target.relative_to(root).parts)
        fit = target.suffix.lower() in _PART_SUFFIXES and not hidden and target.is_file()
    except (OSError, ValueError, RuntimeError):  # outside the folder, or no name at all
        return None
    return target if fit and ":" not in address else None


def _read_part(path: Path, room: int) -> tuple[Any, int]:
    data = read_text(path, room)
    if path.suffix.lower() == ".json":
        return decode_json(data), len(data)
    return next((value for _, value in yaml_documents(data)), None), len(data)


def openapi_tools(document: Json, label: str) -> Iterator[Tool | RowError]:
    """A tool for each operation, or the reason why there is none."""
    version = str(document.get("openapi", document.get("swagger")))
    if version[:1] not in ("2", "3"):
        raise CallwrightError(f"{label}: OpenAPI {version} is not read. Convert it to 2 or 3.")
    reader = _Reader(document)
    for path, item in as_object(_followed(document, document.get("paths"))).items():
        if not path.startswith("x-"):
            yield from reader.path_tools(path, item)
        if reader.size > MOST_DOCUMENT_BYTES:
            raise CallwrightError(
                f"{label}: with every $ref followed, the tools are larger than "
                f"{MOST_DOCUMENT_BYTES >> 20} MiB. Keep fewer paths in the document."
            )
    unresolved = [*(reader.requests.unresolved | reader.responses.unresolved)]
    _note(label, unresolved, "$ref outside its folder or to nothing, read as any value")
    _note(
        label, reader.without_output, f"output schema over {MOST_SCHEMA_BYTES >> 20} MiB, left out"
    )
    _note(label, [*as_object(document.get("webhooks"))], "webhook, which no client calls")


def _followed(document: Json, node: Any) -> Any:
    with suppress(RowError):
        return follow(document, node)
    return node


def _api_keys(document: Json) -> set[tuple[str, str]]:
    """The name and place of each key. The client holds it, so a model is never asked for it."""
    components = as_object(_followed(document, document.get("components")))
    named = _followed(
        document, components.get("securitySchemes") or document.get("securityDefinitions")
    )
    schemes = (as_object(_followed(document, scheme)) for scheme in as_object(named).values())
    return {
        (str(s.get("name")).lower(), str(s.get("in"))) for s in schemes if s.get("type") == "apiKey"
    }


class _Reader:
    def __init__(self, document: Json) -> None:
        self.requests = Schemas(document, hidden="readOnly")
        self.responses = Schemas(document, hidden="writeOnly")
        self.without_output: list[str] = []
        self.size = 0
        self._document = document
        self._names: set[str] = set()
        self._api_keys = _api_keys(document)

    def path_tools(self, path: str, item: Any) -> Iterator[Tool | RowError]:
        try:
            item = follow(self._document, item or {})
        except RowError as error:
            yield RowError(error.reason, error.message, path)
            return
        operations = {key.lower(): value for key, value in item.items() if key.lower() in _METHODS}
        for method, node in (operations | as_object(item.get("additionalOperations"))).items():
            try:
                yield self._tool(path, method.lower(), item, follow(self._document, node))
            except RowError as error:
                yield RowError(error.reason, error.message, f"{method.upper()} {path}")

    def _tool(self, path: str, method: str, item: Json, operation: Json) -> Tool:
        name = _free(
            str(operation.get("operationId") or "").strip() or _slug(method, path), self._names
        )
        self._names.add(name)
        inputs: dict[str, _Input] = {}
        for given in self._inputs(path, item, operation):
            prefixed = f"{given.place.removeprefix('whole_')}_{given.name}"
            inputs[_free(prefixed if given.name in inputs else given.name, inputs)] = given
        schema: Json = {"type": "object", "properties": {n: i.schema for n, i in inputs.items()}}
        if required := [key for key, given in inputs.items() if given.required]:
            schema["required"] = required
        parameters, size = self.requests.standalone(schema)
        self.size += size
        request = {
            "method": method.upper(),
            "path": path,
            "inputs": {key: {"in": i.place, "name": i.name} for key, i in inputs.items()},
        }
        spec = {
            "name": name,
            "description": _description(operation) or _description(item),
            "parameters": parameters,
            "output_schema": self._output(name, operation),
            "extras": {"openapi": request}
            | ({"tags": operation["tags"]} if operation.get("tags") else {})
            | ({"deprecated": True} if is_true(operation.get("deprecated")) else {}),
        }
        if is_too_deep(spec, DEEPEST_VALUE):
            raise RowError("too_deep", f"the schema is nested more than {DEEPEST_VALUE} deep")
        return read_tool(spec)

    def _inputs(self, path: str, item: Json, operation: Json) -> Iterator[_Input]:
        declared: dict[tuple[str, str], Json] = {}
        for node in (*_list(item.get("parameters")), *_list(operation.get("parameters"))):
            parameter = follow(self._document, node)
            if parameter.get("name") is None:
                raise RowError("bad_tools", 'a parameter has no "name"')
            declared[str(parameter["name"]), str(parameter.get("in", "query"))] = parameter
        for name in re.findall(r"\{([^{}]+)\}", path):
            declared.setdefault((name, "path"), {"type": "string"})
        body = operation.get("requestBody")
        # The path's inputs come first, so that they keep their names in a clash.
        for (name, place), parameter in sorted(declared.items(), key=lambda p: p[0][1] != "path"):
            if place == "body":
                body = parameter
            elif place == "header" and _TRANSPORT_HEADER.fullmatch(name.lower()):
                continue
            elif (name.lower(), place) not in self._api_keys:
                schema = _described(self.requests.convert(self._value_schema(parameter)), parameter)
                yield _Input(
                    name, place, schema, place == "path" or is_true(parameter.get("required"))
                )
        if body:
            yield from self._body(follow(self._document, body))

    def _body(self, body: Json) -> Iterator[_Input]:
        schema = self.requests.convert(self._schema_in(body))
        needed, names = is_true(body.get("required")), schema.get("required", [])
        fields = as_object(schema.get("properties"))
        closed = schema.get("additionalProperties") is False
        rules = schema.keys() - _PLAIN_OBJECT - ({"additionalProperties"} if closed else set())
        # Laid out flat, "these fields, if there is a body at all" could not be said.
        flat = fields and not rules and (needed or not names)
        if flat and all(str(name) in fields for name in names):
            yield from (_Input(name, "body", spec, name in names) for name, spec in fields.items())
        else:
            yield _Input("body", "whole_body", _described(schema, body), needed)

    def _output(self, name: str, operation: Json) -> Json | None:
        """The schema of the first success that has one. ``default`` is usually the error."""
        responses = as_object(operation.get("responses"))
        for status in sorted(s for s in responses if s.startswith("2")) or ["default"]:
            response = responses.get(status)
            try:
                source = self._schema_in(follow(self._document, response))
            except RowError:
                if isinstance(response, dict):
                    self.responses.unresolved[str(response.get("$ref"))] = None
                continue
            try:
                schema, size = self.responses.standalone(self.responses.convert(source))
            except RowError:
                self.without_output.append(name)
                return None
            if schema:
                self.size += size
                plain = is_schema(schema) or isinstance(schema.get("type"), str)
                # Bare, any other would be read back as a map of field names.
                return schema if plain else {"allOf": [schema]}
        return None

    def _value_schema(self, parameter: Json) -> Any:
        if "schema" in parameter or "content" in parameter:
            return self._schema_in(parameter)
        return _without_transport(parameter)

    def _schema_in(self, holder: Json) -> Any:
        """The schema of a body, a response or a parameter. Of several media types, JSON wins."""
        schemas = {
            media: _media_schema(follow(self._document, as_object(node)))
            for media, node in as_object(holder.get("content")).items()
        }
        if not schemas:
            return holder.get("schema")

        def rank(media: str) -> tuple[bool, ...]:
            kind = media.partition(";")[0].strip()
            absent = schemas[media] is None
            return (absent, kind != "application/json", "json" not in kind, "form" not in kind)

        best = min(schemas, key=rank)
        if schemas[best] is None and "octet-stream" in best:
            return {"type": "string", "format": "binary"}
        return schemas[best]


def _media_schema(media: Json) -> Any:
    """OpenAPI 3.2 describes a stream, such as JSON Lines, by one of its items."""
    if "itemSchema" in media and "schema" not in media:
        return {"type": "array", "items": media["itemSchema"]}
    return media.get("schema")


def _without_transport(parameter: Json) -> Json:
    """OpenAPI 2 writes a parameter's schema among its other keys."""
    out = {key: value for key, value in parameter.items() if key not in _NOT_OF_THE_VALUE}
    if isinstance(out.get("items"), dict):
        out["items"] = _without_transport(out["items"])
    return out


def _described(schema: Json, holder: Json) -> Json:
    text = holder.get("description")
    out = (
        schema | {"description": text.strip()} if isinstance(text, str) and text.strip() else schema
    )
    return out | {"deprecated": True} if is_true(holder.get("deprecated")) else out


def _description(operation: Json) -> str:
    summary, details = (str(operation.get(key) or "").strip() for key in ("summary", "description"))
    return details if details.startswith(summary) else f"{summary}\n\n{details}".strip()


def _slug(method: str, path: str) -> str:
    """``GET /shelves/{id}`` is ``get_shelves_by_id``."""
    return "_".join([method, *re.findall(r"[^\W_]+", path.replace("{", " by "))])


def _free(name: str, taken: Container[str]) -> str:
    free, count = name, 1
    while free in taken:
        count += 1
        free = f"{name}_{count}"
    return free


def _note(label: str, names: list[str], what: str) -> None:
    if names:
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        warnings.warn(f"{label}: {what}: {', '.join(names[:3])}{more}", InputWarning, stacklevel=1)


def _list(value: Any) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise RowError("bad_tools", '"parameters" is not a list')
    return value or []
