"""Find the edits that turn a noisy text into its clean twin. Case and spacing are no errors."""

from collections.abc import Container, Iterator
from difflib import SequenceMatcher

from rapidfuzz.distance import OSA

from samebits.data.words import marks
from samebits.data.words.marks import Mark
from samebits.data.words.passages import OTHER, Passage, passage, plain, shape

STEPS = ((1, 1), (2, 1), (1, 2), (1, 0), (0, 1))  # how many noisy words stand for how many clean
LARGEST_RUN = 400  # in pairs of words; more is a rewritten text, and one edit

Run = tuple[int, int, int, int]  # the first noisy word and their end, then the same for the clean


def kind_of(wrong: list[str], right: list[str], known: Container[str]) -> str:
    """Of plain words."""
    sizes = len(wrong), len(right)
    if sizes not in STEPS[:3] or OTHER in map(shape, wrong + right):
        return marks.OTHER
    if sizes == (1, 1):
        return marks.REAL_WORD if wrong[0].removesuffix("'s") in known else marks.NON_WORD
    if sizes == (1, 2):
        return marks.JOINED
    return marks.REPEATED if wrong[0] == wrong[1] else marks.SPLIT


def edits_between(noisy: str, clean: str, known: Container[str]) -> list[Mark]:
    ours, theirs = passage(noisy), passage(clean)
    wrong, right = ([*map(plain, own.words)] for own in (ours, theirs))
    edits = []
    for first, end, their_first, their_end in _runs(wrong, right):
        label = kind_of(wrong[first:end], right[their_first:their_end], known)
        (start, stop), new = _bounds(ours, first, end), _bounds(theirs, their_first, their_end)
        replacement = clean[slice(*new)]
        if start == stop:  # A word was left out, and its space with it.
            replacement = f" {replacement}" if first else f"{replacement} "
        edits.append(Mark(start, stop, label, noisy[start:stop], replacement))
    return edits


def _bounds(own: Passage, first: int, end: int) -> tuple[int, int]:
    stop = own.end(end - 1) if end else 0
    return own.starts[first] if first < end else stop, stop


def _runs(wrong: list[str], right: list[str]) -> Iterator[Run]:
    done = 0
    for tag, *run in SequenceMatcher(None, wrong, right, len(right) > 2000).get_opcodes():
        for first, end, theirs, their_end in _steps(wrong, right, *run) if tag != "equal" else ():
            if (end - first, their_end - theirs) == (1, 0):  # A repeat takes in both words.
                if first > done and wrong[first - 1] == wrong[first]:
                    first, theirs = first - 1, theirs - 1
                elif end == run[1] and wrong[end : end + 1] == [wrong[first]]:
                    end, their_end = end + 1, their_end + 1
            if wrong[first:end] != right[theirs:their_end] and first >= done:
                yield first, (done := end), theirs, their_end


def _steps(
    wrong: list[str], right: list[str], first: int, end: int, theirs: int, their_end: int
) -> list[Run]:
    """Pair up a run of differing words, so that the fewest letters change."""
    if (end - first + 1) * (their_end - theirs + 1) > LARGEST_RUN:
        return [(first, end, theirs, their_end)]
    best: dict[tuple[int, int], tuple[float, list[Run]]] = {(first, theirs): (0, [])}
    for i in range(first, end + 1):
        for j in range(theirs, their_end + 1):
            so_far, runs = best[i, j]
            for a, b in ((i + a, j + b) for a, b in STEPS):
                if a <= end and b <= their_end:
                    ours, clean = "".join(wrong[i:a]), "".join(right[j:b])
                    changed = OSA.distance(ours, clean)
                    # Words are split or joined only if little else happens to them.
                    is_far = a - i + b - j == 3 and changed > len(clean) // 4
                    cost = so_far + changed * (1 + 3 * is_far) + 0.5
                    if (a, b) not in best or cost < best[a, b][0]:
                        best[a, b] = cost, [*runs, (i, a, j, b)]
    return best[end, their_end][1]
