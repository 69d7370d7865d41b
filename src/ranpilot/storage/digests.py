"""Canonical serialisation and hashing, so that equal data has equal hashes."""

import ast
import gzip
import hashlib
import io
import json
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def canonical_json(data: object) -> bytes:
    return json.dumps(data, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def readable_json(data: object) -> bytes:
    return (json.dumps(data, indent=2, allow_nan=False) + "\n").encode()


def json_list(entries: Iterable[object]) -> Iterator[bytes]:
    """Yield a JSON list in pieces, with one entry on each line."""
    yield b"["
    for index, entry in enumerate(entries):
        yield (b",\n" if index else b"\n") + json.dumps(entry, ensure_ascii=False).encode(errors="replace")
    yield b"\n]\n"


def digest(data: object) -> str:
    """Return the SHA-256 of JSON data, which does not depend on the order of its keys."""
    return sha256(canonical_json(data))


def deterministic_gzip(content: bytes) -> bytes:
    """Return gzip data with no time, name or operating system in its header."""
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", mtime=0) as archive:
        archive.write(content)
    return buffer.getvalue()


def without_prose(source: bytes) -> bytes:
    """Return Python source without its comments, docstrings and layout, none of which changes what it computes."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [
                part for part in node.body if not (isinstance(part, ast.Expr) and isinstance(part.value, ast.Constant))
            ]
    return ast.unparse(tree).encode()


def _source_hashes(folder: Traversable) -> dict[str, object]:
    return {
        item.name: _source_hashes(item) if item.is_dir() else sha256(without_prose(item.read_bytes()))
        for item in folder.iterdir()
        if item.name.endswith(".py") or (item / "__init__.py").is_file()
    }


@cache
def code_digest(package: str) -> str:
    """Return a digest of the code of a package and its subpackages, for cache keys. Docstrings are not part of it."""
    return digest(_source_hashes(files(package)))
