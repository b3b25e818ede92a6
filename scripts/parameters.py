"""Write docs/parameters.md from the schema: ./run python scripts/parameters.py"""

from collections.abc import Iterator
from dataclasses import MISSING as NO_DEFAULT
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

from samebits.config.render import scalar
from samebits.config.schema import MISSING, Params

PAGE = Path(__file__).parents[1] / "docs/parameters.md"
TOP = """\
# Parameters

Every key of `params.yaml`, with the default that it has when it is left out. A recipe sets some of
them otherwise. A key that does not apply to a project is refused, unless it has its default or its
recipe's value. `scripts/parameters.py` writes this page from the schema.
"""


def sections(kind: Any, path: str, comment: str) -> Iterator[str]:
    """A table of the plain keys, and then the inner sections."""
    rows, inner = [], []
    for key in fields(kind):
        about, rule = key.metadata.get("comment", ""), key.metadata.get("rule")
        if is_dataclass(key.type):
            inner.append((key.type, f"{path}{key.name}.", about))
        elif named := [own for own in get_args(key.type) if is_dataclass(own)]:
            inner.append((named[0], f"{path}{key.name}.NAME.", about))
        else:
            default = key.default_factory() if key.default is NO_DEFAULT else key.default
            shown = "needed" if default == MISSING else f"`{scalar(default)}`"
            allowed = rule.wanted if rule and rule.wanted != "filled in" else ""
            cells = (f"`{key.name}`", shown, about, allowed)
            rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    yield f"## `{path.rstrip('.')}`\n" if path else "## At the top\n"
    if comment:
        yield f"{comment[0].upper()}{comment[1:]}.\n".replace("<", r"\<")
    yield "\n".join(["| Key | Default | | Must be |", "|---|---|---|---|", *rows, ""])
    for section in inner:
        yield from sections(*section)


def page() -> str:
    return "\n".join([TOP, *sections(Params, "", "")])


if __name__ == "__main__":
    PAGE.write_bytes(page().encode())
