import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samebits.config.schema import EntityParams, FieldParams, ModelParams, SpanParams
from samebits.data.cells import as_text
from samebits.data.fields import Fields, Tally
from samebits.data.markers import CLOSES, INSIDE, MARKER, OPENS, TYPE_NAME, type_pairs
from samebits.data.spans import Marked, SpanReader, as_tags
from samebits.errors import UserError
from tests.tiny import SPECIALS, WORDS

TEXT = "비틀즈 @ 😀 made Something"
DICTS = SpanParams(subject=EntityParams("s"), object=EntityParams("o"))
OFFSETS = SpanParams(subject=EntityParams("w", "a", "b"), object=EntityParams(None, "c", "d"))
SUBJECT = {"word": "비틀즈", "start_idx": 0, "end_idx": 2, "type": "ORG"}
OBJECT = {"word": "Something", "start_idx": 13, "end_idx": 21, "type": "POH"}


def read(how, *rows):
    return SpanReader("text", how).read(as_text(pd.DataFrame(rows)), "my.csv", optional=False)


@pytest.mark.parametrize(
    ("how", "row"),
    [
        (SpanParams(), {"text": "<e1>비틀즈</e1> @ 😀 made <E2>Something</E2>"}),
        (OFFSETS, {"text": TEXT, "w": "비틀즈", "a": 0, "b": 3.0, "c": " 13", "d": 22}),
        *(
            (DICTS, {"text": TEXT, "s": f(SUBJECT), "o": f(OBJECT)})
            for f in (repr, json.dumps, dict)
        ),
    ],
)
def test_every_way_to_give_entities_means_the_same(how, row):
    (cell,) = read(how, row)
    assert as_tags(cell) == "<e1>비틀즈</e1> @ 😀 made <e2>Something</e2>"
    assert [span.type for span in Marked.of(cell).spans] == (
        ["ORG", "POH"] if "s" in row else [""] * 2
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"end_idx": 1}, "from 0 to 1, is '비틀', not '비틀즈'"),
        ({"end_idx": 22}, "no part of a text of 22 characters"),
        ({"start_idx": -1}, "not whole numbers"),
        ({"start_idx": 3, "end_idx": 3, "word": " "}, "subject is blank"),
        (None, "not a dict"),
    ],
)
def test_a_span_that_does_not_fit_is_reported_by_row(change, message):
    good = {"text": TEXT, "s": SUBJECT, "o": OBJECT}
    with pytest.raises(UserError, match=rf"my.csv(.|\n)*row 2: .*{message}"):
        read(DICTS, good, good | {"s": change and SUBJECT | change}, good)


@pytest.mark.parametrize(
    "text", ["", "<e1>a</e1> b", "</e1>a<e1> <e2>b</e2>", "<e1>a</e1><e2>b</e2><e1>c</e1>"]
)
def test_tags_must_come_in_pairs(text):
    with pytest.raises(UserError, match="row 1: the text needs one <e"):
        read(SpanParams(), {"text": text})


def encode(model, cells, style="plain", **length):
    table = pd.DataFrame({"text": cells})
    params = ModelParams(str(model), **length)
    fields = Fields.fit({"text": "span"}, lambda: [table], {}, params, style)
    return fields.encode(table, Tally())


def spelt(examples):
    signs = dict(zip(OPENS + CLOSES, ["<1", "<2", "1>", "2>"], strict=True))
    pairs = zip(examples.elements["tokens"], examples.elements["roles"], strict=True)
    return " ".join(signs.get(role) or (SPECIALS + WORDS)[token] for token, role in pairs)


@pytest.mark.parametrize(
    ("tagged", "expected"),
    [
        ("<e1>my <e2>late</e2></e1> parcel", "<1 my <2 late 2> 1> parcel"),
        ("<e2><e1>my</e1> late</e2>", "<2 <1 my 1> late 2>"),
        ("<e1>my <e2>late</e1> parcel</e2>", "<1 my <2 late 1> parcel 2>"),
        ("<e2>my</e2><e1>parcel</e1>", "<2 my 2> <1 parcel 1>"),
        ("a " * 100 + "<e1>my</e1> <e2>parcel</e2>", "a a a a <1 my 1> <2 parcel 2>"),
        (f"<e1>my</e1> late {'a ' * 99}the <e2>price</e2>", "<1 my 1> late a a the <2 price 2>"),
        (
            f"a <e1>my {'late ' * 50}</e1> a <e2>price</e2>",
            "<1 my late late late late 1> <2 price 2>",
        ),
    ],
)
def test_markers_nest_and_long_texts_are_cut_around_them(tiny_model, tagged, expected):
    examples = encode(tiny_model(), read(SpanParams(), {"text": tagged}), max_length=12)
    assert spelt(examples) == f"[CLS] {expected} [SEP]"


@st.composite
def marked_cells(draw):
    words = draw(st.integers(1, 60))
    edges = st.lists(st.integers(0, words), min_size=2, max_size=2, unique=True).map(sorted)
    spans = [(3 * start, 3 * end - 1, "a the") for start, end in (draw(edges), draw(edges))]
    return json.dumps([" ".join(["my"] * words), spans])


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(cells=st.lists(marked_cells(), min_size=1, max_size=4), room=st.integers(8, 40))
def test_no_cut_loses_a_marker_or_depends_on_other_rows(tiny_model, cells, room):
    examples = encode(tiny_model(), cells, "punctuation", max_length=room)
    assert examples.lengths.max() <= room
    roles = examples.elements["roles"]
    for role in OPENS + CLOSES:
        assert (examples.sums(roles == role) == 1).all()
    for role in INSIDE:
        assert examples.sums(roles & role > 0).all()
    alone = encode(tiny_model(), cells[-1:], "punctuation", max_length=room)
    assert spelt(examples).endswith(spelt(alone))


def test_only_punctuation_spells_the_types_and_only_markers_are_markers(tiny_model):
    cells = read(DICTS, {"text": TEXT, "s": SUBJECT | {"type": "PARCEL"}, "o": OBJECT})
    plain, spelling = (encode(tiny_model(), cells, style) for style in ("typed", "punctuation"))
    assert "<1 [UNK] parcel [UNK]" in spelt(spelling)
    assert (spelling.elements["roles"] == TYPE_NAME).sum() == 6 == spelling.lengths - plain.lengths
    assert (plain.elements["roles"] & MARKER > 0).sum() == 4
    assert type_pairs(plain) == [(1, 2)]


def test_too_little_room_for_the_markers_is_refused(tiny_model):
    with pytest.raises(UserError, match="needs 6 tokens"):
        Fields.fit({"a": "span"}, list, {"a": FieldParams(5)}, ModelParams(str(tiny_model())))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.text('ab 한😀\n"\\', min_size=1), st.data())
def test_any_spans_read_alike_as_offsets_and_as_tags(text, data):
    """They may touch, nest, cross or be the same."""
    text = f"{text}x"
    filled = [place for place, letter in enumerate(text) if letter.strip()]
    bounds = st.lists(st.sampled_from(filled), min_size=2, max_size=2).map(sorted)
    (a, b), (c, d) = ((first, last + 1) for first, last in (data.draw(bounds) for _ in "so"))
    (cell,) = read(OFFSETS, {"text": text, "w": text[a:b], "a": a, "b": b, "c": c, "d": d})
    assert Marked.of(cell) == (text, [(a, b, ""), (c, d, "")])
    assert read(SpanParams(), {"text": as_tags(cell)}).tolist() == [cell]
