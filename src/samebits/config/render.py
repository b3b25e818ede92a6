"""Write parameters out as params.yaml: every key, each with its comment."""

import json
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from samebits.config.schema import Params

COMMENT_COLUMN = 28
# One YAML reader or another takes these for something other than text.
RESERVED = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def render(params: Params) -> str:
    return "".join(f"{line}\n" for line in _lines(params, indent=""))


def _lines(node: Any, indent: str) -> Iterator[str]:
    if isinstance(node, dict):
        entries = [(name, value, None) for name, value in node.items()]
    else:
        entries = [(f.name, getattr(node, f.name), f.metadata.get("comment")) for f in fields(node)]
    for name, value, comment in entries:
        is_section = is_dataclass(value) or (isinstance(value, dict) and bool(value))
        line = f"{indent}{scalar(name)}:" + ("" if is_section else f" {scalar(value)}")
        if is_section and not indent:
            yield ""
        yield f"{line:<{COMMENT_COLUMN}}  # {comment}" if comment else line
        if is_section:
            yield from _lines(value, indent + "  ")


def scalar(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(scalar, value))}]"
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*", value):
        return value if value.lower() not in RESERVED else f'"{value}"'
    text = json.dumps(value, ensure_ascii=False)
    # YAML 1.1 reads 1e-05 as text, and 1.0e-05 as a number.
    return re.sub(r"^(\d)e", r"\1.0e", text)
