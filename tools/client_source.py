"""The client's result types, keyword options and flags, as Python 3.10 source."""

from collections.abc import Iterator
from typing import Any

from coverset_client.bodies import PER_ROW

Schema = dict[str, Any]

_IMPORTS = """
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, TypedDict

from msgspec import Struct
from typer import Option

from coverset_client.errors import ResultWarning
"""
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_CLASS_NAMES = {"MonitorReport": "Monitor", "PolicyStatus": "Policy"}
# Each method's JSON body, and its form with a file. Its command has the form's fields as flags.
_REQUESTS = {
    "Register": ("NewVersion", None),
    "Push": (None, "ModelUpload"),
    "Policy": (None, "PolicyRequest"),
    **{
        name: (f"{name}Request", f"{name}Form")
        for name in ("Calibrate", "Refit", "Predict", "Evaluate", "Feedback")
    },
}
# The methods and commands fill these fields from their own arguments.
_ARGUMENTS = {"rows", "records", "file", "model", "kind", "classes", "labels", "dry_run"}
_ARGUMENTS |= {"label_column", "id_column"}
# A list, an array or a column's name.
_PER_ROW = {*PER_ROW, "outputs"}
# Rows in memory, or a file.
_TARGETS = {"target", "target_file"}


def _alternatives(schema: Schema, document: Schema) -> Iterator[Schema]:
    """The members of a union. One that is a named object has its name under `class`."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        target = document["components"]["schemas"][name]
        named = {"class": name} if "properties" in target else {}
        yield from _alternatives(target | named, document)
    elif members := schema.get("anyOf") or schema.get("oneOf"):
        for member in members:
            yield from _alternatives(member, document)
    else:
        yield (schema | {"enum": [schema["const"]]}) if "const" in schema else schema


def _union(types: list[str]) -> str:
    return "Any" if "Any" in types else " | ".join(sorted(dict.fromkeys(types), key="None".__eq__))


def _scalar(schema: Schema) -> str:
    return _SCALARS[schema["type"]] if "type" in schema else "Any"


def _docstring(schema: Schema) -> list[str]:
    return [repr(" ".join(schema["description"].split()))] if "description" in schema else []


def _class(head: str, body: list[str]) -> str:
    return "\n    ".join([f"class {head}:", *body])


def answers(document: Schema) -> str:
    """Without enums and bounds, so that a newer server's answers still decode."""
    classes: dict[str, str] = {}

    def struct(schema: Schema) -> str:
        name = str(_CLASS_NAMES.get(schema["class"], schema["class"]))
        if name != "ResultWarning" and name not in classes:
            body = _docstring(schema)
            for field, about in schema["properties"].items():
                kind = annotation(about)
                if field not in schema.get("required", ()):
                    default = about.get("default", {"array": []}.get(about.get("type")))
                    # An object's default is a dict, where the type says a class.
                    if default is None or isinstance(default, dict):
                        kind, default = annotation(about, "None"), None
                    kind += f" = {default!r}"
                body += [f"{field}: {kind}", *_docstring(about)]
            classes[name] = _class(f"{name}(Struct, kw_only=True)", body)
        return name

    def member(schema: Schema) -> str:
        match schema:
            case {"class": _}:
                return struct(schema)
            case {"prefixItems": items}:
                return f"tuple[{', '.join(map(annotation, items))}]"
            case {"type": "array"}:
                return f"list[{annotation(schema.get('items', {}))}]"
            case {"type": "object", "additionalProperties": dict(values)}:
                return f"dict[str, {annotation(values)}]"
            case {"type": "object"}:
                return "dict[str, Any]"
        return "datetime" if schema.get("format") == "date-time" else _scalar(schema)

    def annotation(schema: Schema, *more: str) -> str:
        return _union([*map(member, _alternatives(schema, document)), *more])

    for path, operations in document["paths"].items():
        if path.startswith(("/models", "/jobs")) and not path.endswith("/invocations"):
            for operation in operations.values():
                for status, response in operation["responses"].items():
                    body = response.get("content", {}).get("application/json")
                    if body and status.startswith("2"):
                        annotation(body["schema"])
    about = '"""The server\'s answers. Fields that a newer server adds are skipped."""'
    return "\n".join([about, _IMPORTS, *classes.values()])


def _fields(document: Schema, *requests: str | None) -> Schema:
    schemas = document["components"]["schemas"]
    return {
        field: about
        for request in filter(None, requests)
        for field, about in schemas[request]["properties"].items()
        if field not in _ARGUMENTS
    }


def _option_type(schema: Schema, document: Schema, *more: str) -> str:
    def member(schema: Schema) -> str:
        match schema:
            case {"enum": values}:
                return f"Literal{values!r}"
            case {"type": "array"}:
                return f"Sequence[{_option_type(schema.get('items', {}), document)}]"
            case {"class": "Estimator"}:
                return "str | Mapping[str, Any]"
            case {"type": "object"}:
                return "Mapping[str, Any]"
        return "datetime | str" if schema.get("format") == "date-time" else _scalar(schema)

    return _union([*map(member, _alternatives(schema, document)), *more])


def options(document: Schema) -> str:
    kind = document["components"]["schemas"]["NewVersion"]["properties"]["kind"]
    parts = [
        '"""The keyword arguments of the client\'s methods. None leaves one unset."""',
        _IMPORTS,
        "Label = str | int | float | bool",
        "Selector = int | str | None",
        f"ModelKind = {_option_type(kind, document)}",
    ]
    for method, requests in _REQUESTS.items():
        fields, body = _fields(document, *requests), []
        if method == "Push":
            # The client writes rows in memory to the form's file, under these names.
            fields["columns"] = _fields(document, "CalibrateRequest")["columns"]
        if method == "Feedback":
            del fields["ids"]
        for field, about in fields.items():
            annotation = (
                "Any" if field in _PER_ROW | _TARGETS else _option_type(about, document, "None")
            )
            body += [f"{field}: {annotation}", *_docstring(about)]
        parts.append(_class(f"{method}Options(TypedDict, total=False)", body))
    return "\n".join(parts)


def _flag(field: str, schema: Schema, document: Schema) -> str:
    """The server checks the bounds, and parses a union or an object from the flag's text."""
    text = schema.get("description") or f"{schema.get('title', field)}."
    match [each for each in _alternatives(schema, document) if each.get("type") != "null"]:
        case [{"enum": values}]:
            kind = f"Literal{values!r}"
        case [{"type": "array", "items": items}]:
            choices = [v for each in _alternatives(items, document) for v in each.get("enum", ())]
            text += f" One of {', '.join(map(str, choices))}." if choices else ""
            kind, text = "list[str]", f"{text} Repeat it for more."
        case [{"class": "Estimator"}]:
            kind, text = "str", text + ' Such as svc, or {"name": "svc", "params": {"C": 3}}.'
        case [{"type": "object"}]:
            kind, text = "str", f"{text} As JSON."
        case [{"format": "date-time"}]:
            kind, text = "str", f"{text} Such as 2026-03-01 or 2026-03-01T12:00Z."
        case [{"type": scalar}]:
            kind = _SCALARS[scalar]
        case members:
            words = [str(v) for each in members for v in each.get("enum", [each.get("type")])]
            kind, text = "str", f"{text} [{' or '.join(words)}]"
    # What is off by default needs no `--no-` form.
    name = f"'--{field.replace('_', '-')}', " if schema.get("default") is False else ""
    return f"{field!r}: Annotated[{kind} | None, Option({name}help={text!r})],"


def flags(document: Schema) -> str:
    parts = ['"""Each command\'s flags, by the keyword that the client takes them as."""', _IMPORTS]
    forms = {method: form for method, (_, form) in _REQUESTS.items()}
    for method, form in (forms | {"From_feedback": "FromFeedback"}).items():
        if fields := _fields(document, form):
            lines = [_flag(*each, document) for each in fields.items() if each[0] not in _PER_ROW]
            parts += [f"{method.upper()}: dict[str, Any] = {{", *lines, "}"]
    return "\n".join(parts)
