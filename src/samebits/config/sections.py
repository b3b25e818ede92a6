"""Turn a section of plain values into its part of the schema, and name any value that is wrong."""

import datetime
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_origin

from samebits.config.schema import MISSING
from samebits.errors import UserError, choices

TYPE_WORDS = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}
# What a value is taken for where the schema allows any.
LOOSE = {dict: dict[str, Any], list: list[Any], bool: bool}


def validate_section[T](tree: Any, kind: type[T], section: str) -> T:
    params: T = _built(tree, kind, section)
    for name, value, rule in _rules(params, section and f"{section}."):
        if value is not None and not rule.holds(value):
            raise _wrong(name, value, rule.wanted)
    return params


def _wrong(name: str, value: Any, wanted: str) -> UserError:
    shown = "null" if value is None else repr(value)
    return UserError(f"{name or 'params.yaml'} is set to {shown}, but it must be {wanted}.")


def _built(value: Any, kind: Any, name: str) -> Any:
    """Return `value` as the type `kind`, once its keys and shape fit."""
    if is_loose := kind is Any:
        kind = LOOSE.get(type(value), str | None)
    if is_dataclass(kind) or get_origin(kind) is dict:
        return _section(value, kind, name)
    if get_origin(kind) is list:
        if not isinstance(value, list):
            raise _wrong(name, value, "a list, such as [a, b]")
        return [_built(item, get_args(kind)[0], f"Each item of {name}") for item in value]
    if isinstance(value, datetime.date):  # YAML's reading of 2024-01-31
        value = str(value)
    if isinstance(value, str) and "${" in value:
        raise _wrong(name, value, "a plain value, without ${...}")
    if value == MISSING:
        raise UserError(f"The parameter {name} has no value. Give it one.")
    scalar, *optional = get_args(kind) or (kind,)
    accepted = {float: (int, float), str: (str, int, float)}.get(scalar, (scalar,))
    if type(value) not in accepted and not (value is None and optional):
        raise _wrong(name, value, TYPE_WORDS[scalar])
    return value if is_loose or value is None else scalar(value)


def _section(value: Any, kind: Any, name: str) -> Any:
    if not isinstance(value, dict):
        raise _wrong(name, value, "a section of `key: value` lines")
    section, prefix = {str(key): item for key, item in value.items()}, f"{name}." if name else ""
    if get_origin(kind) is dict:
        return {key: _built(x, get_args(kind)[1], prefix + key) for key, x in section.items()}
    kinds = {key.name: key.type for key in fields(kind)}
    for key in section:
        if key not in kinds:
            raise UserError(f"There is no parameter {prefix}{key}. {choices(key, kinds)}")
    # What is left out takes its default, and may be found to have none.
    section |= {
        key.name: {} if is_dataclass(key.type) else key.default
        for key in fields(kind)
        if key.name not in section and (is_dataclass(key.type) or key.default == MISSING)
    }
    return kind(**{key: _built(item, kinds[key], prefix + key) for key, item in section.items()})


def _rules(node: Any, prefix: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(node, dict):
        for name, child in node.items():
            yield from _rules(child, f"{prefix}{name}.")
    elif is_dataclass(node):
        for key in fields(node):
            value = getattr(node, key.name)
            if rule := key.metadata.get("rule"):
                yield prefix + key.name, value, rule
            yield from _rules(value, f"{prefix}{key.name}.")
