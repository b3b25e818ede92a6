"""Embed the `text` column of rows.csv, and save the vectors: embedders.py WHO [alone].

Run it in a project. With `alone`, each row has a call of its own.
"""

import json
import sys
import time

import numpy as np
import pandas as pd

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def embedder(who):
    """Return a function of a table. Both sides pool by the mean and scale to length 1."""
    if who == "peer":
        from sentence_transformers import SentenceTransformer

        peer = SentenceTransformer(MODEL)
        return lambda table: peer.encode(table["text"].tolist())
    import samebits

    model = samebits.load()
    if who == "predict":
        return model.predict
    return lambda table: model.embed(table, normalize=True, int8=who == "int8")


if __name__ == "__main__":
    rows, embed = pd.read_csv("data/rows.csv", keep_default_na=False), embedder(sys.argv[1])
    embed(rows[:32])
    parts = [rows[row : row + 1] for row in range(len(rows))] if sys.argv[2:] else [rows]
    started = time.perf_counter()
    vectors, *_ = map(embed, parts)
    print(json.dumps({"rows_per_second": len(rows) / (time.perf_counter() - started)}))
    np.save(f"{sys.argv[1]}.npy", vectors)
