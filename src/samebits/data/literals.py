"""Parse and serialize the lists and mappings that a cell holds.

A parsed value is a string, a list or a dict. Its leaves are strings, spelled as whole cells are.
"""

import ast
import csv
import json
import re
import warnings
from contextlib import suppress

from samebits.data.limits import MAX_NESTING_DEPTH
from samebits.data.scalars import normalize_integer

type Literal = str | list[Literal] | dict[str, Literal]

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<string>u?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))
      | (?P<call>[A-Za-z_][\w.]*)\(
      | (?P<punctuation>[\[\](){},:=])
      | (?P<word>[^\s\[\](){},:='"]+)
    )""",
    re.VERBOSE | re.DOTALL,
)
_CLOSING_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_OPENINGS = ("[", "(", "{", "c(", "array(", "list(", "set(")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_CONSTANTS = {"true": "True", "false": "False"} | dict.fromkeys(["none", "null", "nan", "na"], "")
# R's `c` and `list` take the items as arguments. The others wrap one value, as NumPy 2 prints it.
_SEQUENCE_CALLS = ("c", "list", "set")
_WRAPPER_CALL = re.compile(r"array|np\.\w+")
_decode_json = json.JSONDecoder(parse_int=str, parse_float=normalize_integer).decode


def parse_literal(cell: str) -> list[Literal] | dict[str, Literal] | None:
    """Parse a list or mapping as JSON, Python, NumPy or R prints it, or return None."""
    cell = cell.strip()
    if not (cell.startswith(_OPENINGS) and cell.endswith(("]", ")", "}"))):
        return None
    if cell.startswith("(") and not (", " in cell or cell.endswith((",)", "()"))):
        return None  # Only Python's spelling is a tuple: `(1,234)` is a negative amount.
    value = None
    with suppress(ValueError, SyntaxError, IndexError, RecursionError):
        try:
            value = _convert_json(_decode_json(cell))
        except json.JSONDecodeError:
            value = _Parser(cell).parse()
    return None if isinstance(value, str) else value


def parse_unquoted_list(cell: str) -> list[Literal] | None:
    """Parse Spark's `[a, b]` or PostgreSQL's `{a,b}`. Prose may look the same, so this is for
    columns that are known to hold lists."""
    match = re.fullmatch(r"\[([^\[\]{}]*)\]|\{([^\[\]{}:]*)\}", cell.strip())
    if not match:
        return None
    body = match[1] or match[2] or ""
    if body.endswith("...") or " ... " in body:  # NumPy's abbreviation
        return [*body.replace(",", " ").split()]
    return [
        item.strip()
        for item in next(csv.reader([body.replace("\n", " ")], skipinitialspace=True), [])
    ]


def serialize_literal(value: Literal) -> str:
    """Return a string as it is, and a list or mapping as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def normalize_literal(cell: str) -> str:
    """Return one spelling for a list or mapping in any notation, and any other cell unchanged."""
    value = parse_literal(cell)
    return cell if value is None else serialize_literal(_sort_fields(value))


def _sort_fields(value: Literal) -> Literal:
    """Parquet gives all mappings of a column the same keys in one order, padded with nulls."""
    if isinstance(value, dict):
        return {key: _sort_fields(value[key]) for key in sorted(value) if value[key] != ""}
    return value if isinstance(value, str) else [*map(_sort_fields, value)]


def _convert_json(value: object, depth: int = 0) -> Literal:
    if isinstance(value, str):
        return value
    if depth > MAX_NESTING_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        return [_convert_json(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: _convert_json(item, depth + 1) for key, item in value.items()}
    return _CONSTANTS.get(str(value).lower(), str(value))


class _Parser:
    """A recursive descent parser. `ast.literal_eval` would read NumPy's `['a' 'b']` as `['ab']`."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0

    def parse(self) -> Literal:
        value = self._parse_value(depth=0)
        if self.position != len(self.text):
            raise ValueError("text after the closing bracket")
        return value

    def _read_token(self) -> tuple[str, str]:
        match = _TOKEN.match(self.text, self.position)
        if not (match and match.lastgroup):
            raise ValueError("unterminated value")
        self.position = match.end()
        return match.lastgroup, match[match.lastgroup]

    def _accept_token(self, expected: str) -> bool:
        start = self.position
        if self._read_token() == ("punctuation", expected):
            return True
        self.position = start
        return False

    def _parse_value(self, depth: int) -> Literal:
        if depth > MAX_NESTING_DEPTH:
            raise RecursionError
        kind, token = self._read_token()
        if kind == "string":
            return _parse_string(token)
        if kind == "word":
            return _parse_word(token)
        if kind == "call" and token in _SEQUENCE_CALLS:
            items = self._parse_items(")", depth)
            # NumPy prints the rows of a ragged array as `list([...])`.
            is_wrapper = len(items) == 1 and isinstance(items, list) and isinstance(items[0], list)
            return items[0] if is_wrapper and isinstance(items, list) else items
        if kind == "call" and _WRAPPER_CALL.fullmatch(token):
            value = self._parse_value(depth + 1)
            self.position = self.text.index(")", self.position) + 1  # skips `dtype=object`
            return value
        if token in _CLOSING_BRACKETS:
            return self._parse_items(_CLOSING_BRACKETS[token], depth)
        raise ValueError(f"unexpected {token!r}")

    def _parse_items(self, closing_bracket: str, depth: int) -> list[Literal] | dict[str, Literal]:
        items: list[Literal] = []
        fields: dict[str, Literal] = {}
        while not self._accept_token(closing_bracket):
            item = self._parse_value(depth + 1)
            if self._accept_token(":"):
                fields[serialize_literal(item)] = self._parse_value(depth + 1)
            else:
                items.append(item)
            self._accept_token(",")
        if items and fields:
            raise ValueError("a mapping with an item that has no key")
        return fields or items


def _parse_string(token: str) -> str:
    if "\\" not in token:
        return token.removeprefix("u")[1:-1]
    with warnings.catch_warnings(action="ignore"):  # An unknown escape sequence stays as it is.
        return ast.literal_eval(token)


def _parse_word(token: str) -> str:
    if _NUMBER.fullmatch(token):
        return normalize_integer(token.removesuffix("."))  # NumPy prints 1.0 as `1.`
    if token.lower() in _CONSTANTS:
        return _CONSTANTS[token.lower()]
    raise ValueError(f"unquoted word {token!r}")
