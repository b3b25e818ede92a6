"""Mistakes that the user can mend. Commands print these plainly; bugs keep their tracebacks."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Its message names the cause and the remedy."""


class Malformed(Exception):
    """What is wrong inside a file, worded to follow its name."""


class NoRows(UserError):
    """A table has a header at most."""


class LostProcess(UserError):
    """Another process of the run is gone. What ended that one is the better message."""


# A full disk or a locked file is no bug either, and the system's message names it.
EXPECTED = (UserError, OSError)


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values, and count the rest."""
    quoted = [repr(str(value)[:80]) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def choices(wrong: str, known: Iterable[str]) -> str:
    """Suggest what to write in place of `wrong`."""
    by_folded = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(wrong.casefold(), by_folded, n=1, cutoff=0.65):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), most=20)}."
