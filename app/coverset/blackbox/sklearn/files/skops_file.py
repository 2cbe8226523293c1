"""Models to bytes and back. Only skops files are read, and only the types that are allowed."""

import io
import json
import zipfile
from typing import Any

import skops.io

from coverset.blackbox.boosters import LIBRARIES
from coverset.blackbox.boosters.formats import require
from coverset.blackbox.boosters.soundness import check_lightgbm_text
from coverset.blackbox.sklearn.files.allow_list import CHECK_ARRAY, PANDAS_NA, allowed_names
from coverset.blackbox.sklearn.files.archive import check_size, enforce_size, open_archive
from coverset.blackbox.sklearn.files.contents import check_contents
from coverset.blackbox.sklearn.files.trust import refusal, untrusted
from coverset.errors import IncompatibleModel, UnsafeModel
from coverset.settings import Limits
from coverset_client.pandas_parts import PANDAS_MARK, with_pandas
from coverset_client.pickles import check_version

# Earlier protocols name functions in places that the allow-list does not look at.
_OLDEST_PROTOCOL = 2

Node = dict[str, Any]


def load_model(data: bytes) -> Any:
    """Read a stored model, whichever scikit-learn wrote it."""
    return _load(data, _nodes_of(open_archive(data)))


def load_new_model(data: bytes, limits: Limits) -> Any:
    """Read a model that is not stored yet, so that its size and version are still to check."""
    archive = open_archive(data)
    check_size(archive, limits)
    nodes = _nodes_of(archive)
    enforce_size(sum(_unpacked_size(archive, node) for node in nodes if "file" in node), limits)
    for node in nodes:
        if node["__loader__"] == "DictNode" and "_sklearn_version" in node["content"]:
            check_version(json.loads(node["content"]["_sklearn_version"]["content"]))
    return _load(data, nodes)


def _load(data: bytes, nodes: list[Node]) -> Any:
    allowed = allowed_names()
    used = {(node["__loader__"], _name(node)) for node in nodes}
    unlisted = {name for loader, name in used if name not in allowed.get(loader, ())}
    partials = {_name(n["content"]["func"]) for n in nodes if n["__loader__"] == "PartialNode"}
    refused = untrusted(unlisted)
    refused |= {f"functools.partial of {name}" for name in untrusted(partials - {CHECK_ARRAY})}
    if any(name.startswith("scipy.stats.") for name in refused):
        raise UnsafeModel(
            "The model holds SciPy distributions, and reading one runs code. Save the search's "
            "`best_estimator_`, or save it with `coverset.export.to_skops`."
        )
    if refused:
        raise refusal(refused)
    names = {name for _, name in used}
    for library in LIBRARIES:
        if any(name.startswith(f"{library}.") for name in names):
            require(library)
    if "lightgbm.basic.Booster" in names:
        for node in nodes:
            if node["__loader__"] == "JsonNode" and "max_feature_idx=" in node["content"]:
                check_lightgbm_text(json.loads(node["content"]))
    if PANDAS_NA in names or any(map(_has_false_key, nodes)):
        data = _mended(data)
    model = skops.io.loads(data, trusted=sorted(names))
    if any(node["__loader__"] == "DictNode" and PANDAS_MARK in node["content"] for node in nodes):
        model = with_pandas(model)
    check_contents(model)
    return model


def _has_false_key(node: Node) -> bool:
    if node.get("__loader__") != "DictNode" or "false" not in node["content"]:
        return False
    key_type = node["key_types"]["content"][list(node["content"]).index("false")]
    return bool(key_type["__class__"] == "bool")


def _mend(node: Node) -> Node:
    """Rewrite the two things that skops writes but cannot read back."""
    if _has_false_key(node):
        # It would read the key as `bool("false")`, and so give False's class weight to True.
        node["content"] = {"" if k == "false" else k: v for k, v in node["content"].items()}
    elif node.get("__loader__") == "ObjectNode" and _name(node) == PANDAS_NA:
        node.update(__loader__="JsonNode", content="NaN")
    return node


def _mended(data: bytes) -> bytes:
    source, mended = open_archive(data), io.BytesIO()
    with zipfile.ZipFile(mended, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name == "schema.json":
                content = json.dumps(json.loads(content, object_hook=_mend)).encode()
            target.writestr(name, content)
    return mended.getvalue()


def _name(node: Node) -> str:
    return f"{node['__module__']}.{node['__class__']}"


def _nodes_of(archive: zipfile.ZipFile) -> list[Node]:
    """Every object that the file describes, wherever in its schema it stands."""
    nodes = []

    def note(mapping: Node) -> Node:
        if isinstance(mapping.get("__loader__"), str):
            nodes.append(mapping)
        return mapping

    root = json.loads(archive.read("schema.json"), object_hook=note)
    if root["protocol"] < _OLDEST_PROTOCOL:
        raise IncompatibleModel("The model was saved by an old skops. Upgrade it and save again.")
    return nodes


def _unpacked_size(archive: zipfile.ZipFile, node: Node) -> int:
    if node["__loader__"] != "SparseMatrixNode":
        return archive.getinfo(node["file"]).file_size
    # A sparse matrix is an archive within the archive.
    inner = zipfile.ZipFile(io.BytesIO(archive.read(node["file"])))
    return sum(entry.file_size for entry in inner.infolist())
