"""The `spelling` recipe beside SymSpell, on learners' real errors."""

import csv
import json
import time

import pandas as pd

import samebits
from tests.benchmarks import spelling
from tests.benchmarks.running import cost, new_project, reproduce
from tests.tiny import shell


def read(path):
    return pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False)


def corrected(project, texts):
    """Through the command. Return its lines, and its seconds."""
    (project / "notes.txt").write_text("\n".join(texts), encoding="utf-8")
    _, costs = cost(project, "samebits", "predict", "notes.txt", "--out", "fixed.txt")
    return (project / "fixed.txt").read_text(encoding="utf-8").split("\n"), costs["seconds"]


def race(project, pairs, report):
    """Return samebits' F1 and words a second, on a loaded model."""
    model, peer = samebits.load(project), spelling.symspell()
    sides = {
        "SymSpell": lambda: [*map(peer, pairs["noisy"])],
        "samebits": lambda: model.predict(pairs[["noisy"]])["corrected"].tolist(),
    }
    for name, correct in sides.items():
        started, outputs = time.perf_counter(), correct()
        speed = spelling.count_words(pairs["noisy"]) / (time.perf_counter() - started)
        precision, recall, f1 = spelling.correction_scores(pairs, outputs)
        report(f"  {name}: {precision=:.4f} {recall=:.4f} F1={f1:.4f} {speed:,.0f} words/s")
    return f1, speed


def test_toefl(data, benchmark, report, tmp_path):
    """The recipe's settings were chosen on these misspellings, so that JFLEG stays unseen."""
    sentences = (data / "spelling/wikipedia_sentences.txt").read_text("utf-8").splitlines()
    pairs = spelling.with_real_errors(sentences, read(data / "spelling/toefl_spell.tsv"))
    project = new_project(tmp_path / "project", "--recipe=spelling")
    seconds, _ = benchmark.pedantic(reproduce, (project, "repro"))
    report(f"TOEFL-Spell in {len(pairs):,} sentences; trained on the sample in {seconds:.0f} s")
    f1, _ = race(project, pairs, report)
    assert f1 >= 0.82


def test_jfleg(data, benchmark, report, tmp_path):
    pairs = read(data / "spelling/jfleg_test.tsv")
    sentences = data / "spelling/wikipedia_sentences.txt"
    project = new_project(tmp_path / "project", "--recipe=spelling", f"--data={sentences}")
    seconds, _ = benchmark.pedantic(reproduce, (project, "repro"))
    report(f"JFLEG; trained on Wikipedia's sentences in {seconds:.0f} s")
    f1, speed = race(project, pairs, report)
    words, peer = spelling.count_words(pairs["noisy"]), spelling.symspell()
    _, command = corrected(project, pairs["noisy"])

    rows = pd.read_parquet(project / "out/prepared/rows.parquet")
    unseen = rows["group"][rows["split"] == "test"].tolist()
    changed = spelling.changed_share(unseen, corrected(project, unseen)[0])
    by_peer = spelling.changed_share(unseen, [*map(peer, unseen)])
    report(
        f"  the command takes {command:.1f} s for {words:,} words; {changed:.2%} of "
        f"{spelling.count_words(unseen):,} clean words changed (SymSpell {by_peer:.2%})"
    )

    shell(project, "git", "add", ".")
    shell(project, "git", "commit", "--message", "Both tasks")
    shell(project, "dvc", "exp", "run", "-S", "~tasks.errors", "evaluate")
    printed, _ = cost(project, "samebits", "compare", "workspace", "HEAD", "--split=test", "--json")
    found = json.loads(printed)["tasks"]["corrected"]["metrics"]["f1"]
    alone = spelling.correction_scores(pairs, corrected(project, pairs["noisy"])[0])[2]
    report(f"correction alone (a) and with detection (b): {found}; alone on JFLEG {alone:.4f}")
    assert seconds <= 900
    assert changed < 0.005
    assert speed >= 3000
    assert f1 >= 0.87
