"""Small texts to correct and to tag."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.tiny import TOPICS

NEW_BERT = "model={name: null, pooling: mean, scratch: {layers: 1, width: 32, vocabulary: 400}}"
SPELLING = (
    NEW_BERT,
    "data={train: train.csv, columns: {noisy: words}, split: {group: clean}}",
    "data.spelling={english: false, words: [words.txt], misspellings: [slips.csv], noise: 0.2}",
    "tasks={fixed: {kind: correct, target: clean}, errors: {kind: tag, target: clean}}",
)
TAGGING = (
    NEW_BERT,
    "data.columns={text: words}",
    "tasks={things: {kind: tag, target: spans}, topic: {target: topic}}",
)
OPENINGS = ["Please send", "We checked", "They never found", "You should print", "Nobody opened"]
THINGS = ["the invoice", "their parcel", "another password", "every address", "my account"]
ENDINGS = ["before noon.", "after lunch.", "with zorblax inside.", "from there.", "again today!"]
PLACES = ["In spring", "On Monday", "At home", "Last winter", "Next week", "This morning"]


def sentences(rows=400):
    rng = np.random.default_rng(0)
    parts = zip(*(rng.choice(x, rows) for x in (PLACES, OPENINGS, THINGS, ENDINGS)), strict=True)
    return [f"{place}, {opening.lower()} {thing} {end}" for place, opening, thing, end in parts]


def clean_table(rows=400):
    """Also write the words and misspellings. `zorblax` is known from the rows alone."""
    Path("words.txt").write_text(
        " ".join(OPENINGS + THINGS + PLACES + ENDINGS).replace("zorblax", "")
    )
    slips = {"teh": "the", "adress": "address", "acount": "account", "there": "their"}
    pd.DataFrame(slips.items(), columns=["wrong", "right"]).to_csv("slips.csv", index=False)
    return pd.DataFrame({"clean": sentences(rows)})


def tagged(rows=150):
    """A span has one word or two. `labels` says the same for each word."""
    rng, records = np.random.default_rng(0), []
    for number in range(rows):
        topic = list(TOPICS)[number % 3]
        before, name = rng.choice(OPENINGS), " ".join(rng.choice(TOPICS[topic], 1 + number % 2))
        start, after = len(before) + 1, rng.choice(ENDINGS)
        labels = ["O"] * len(before.split()) + [f"B-{topic}"] + [f"I-{topic}"] * (number % 2)
        records.append(
            {
                "id": number,
                "text": f"{before} {name} {after}",
                "spans": json.dumps([{"start": start, "end": start + len(name), "label": topic}]),
                "labels": " ".join(labels + ["O"] * len(after.split())),
                "topic": topic,
            }
        )
    return pd.DataFrame(records)
