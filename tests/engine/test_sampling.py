import numpy as np
import pytest

from samebits.engine.sampling import Sampler, some_rows

CLASSES = np.array(["common"] * 90 + ["rare"] * 7 + ["rarest"] * 3, dtype=object)


def epochs(kind):
    sampler = Sampler(kind, CLASSES, batch_size=32, seed=0)
    return np.concatenate([sampler.rows(step) for step in range(1, 9)]).reshape(2, 100)


def test_a_random_epoch_holds_each_row_once_in_a_new_order():
    first, second = epochs("random").tolist()
    assert sorted(first) == sorted(second) == list(range(100))
    assert first != second


def test_a_sequential_epoch_keeps_the_files_order():
    assert epochs("sequential").tolist() == [list(range(100))] * 2


def test_a_balanced_epoch_gives_each_class_and_each_of_its_rows_an_even_share():
    first, second = epochs("balanced")
    assert sorted(np.unique(CLASSES[first], return_counts=True)[1]) == [33, 33, 34]
    repeats = np.bincount(first, minlength=100)
    assert all(np.ptp(repeats[name == CLASSES]) <= 1 for name in set(CLASSES))
    assert set(first) != set(second)


@pytest.mark.parametrize("kind", ["random", "balanced"])
def test_a_step_can_be_drawn_alone(kind):
    assert Sampler(kind, CLASSES, 32, seed=0).rows(6).tolist() == epochs(kind)[1, 32:64].tolist()


def test_fractions_are_nested():
    small, large = (set(some_rows(100, fraction, seed=0)) for fraction in (0.1, 0.5))
    assert (len(small), len(large)) == (10, 50)
    assert small < large


def test_a_fraction_shortens_the_epoch(project):
    project.run("train.fraction=0.25", "epochs=1", "batch_size=1", until="train")
    assert len(project.curve("train")) == round((project.rows()["split"] == "train").sum() / 4)
