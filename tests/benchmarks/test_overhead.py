"""What checkpoints and fingerprints cost, and how much work a SIGKILL could lose."""

import pytest

from tests.benchmarks.test_trainer import measure, new_project

MODELS = {
    "MiniLM": ["epochs=2"],
    "BERT-base": ["model.name=google-bert/bert-base-uncased", "epochs=1", "train.fraction=0.5"],
}


@pytest.mark.usefixtures("data")  # It needs none, but is too long for the short run.
@pytest.mark.parametrize("model", MODELS)
def test_overhead(benchmark, report, tmp_path, model):
    project = new_project(tmp_path / "project", "data.split.valid=0", *MODELS[model])
    found = benchmark.pedantic(measure, (project, "bookkeeping.py"))
    saving, fingerprinting = (found[name] / found["fit"] for name in ("save", "fingerprint"))
    report(
        f"{model}, {found['fit']:.0f} s: {found['checkpoints']} checkpoints took {saving:.1%}, at "
        f"most {found['longest_gap']:.0f} s apart; fingerprints took {fingerprinting:.1%}"
    )
    assert saving + fingerprinting < 0.03
    assert found["longest_gap"] < 75
