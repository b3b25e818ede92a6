import warnings

import pandas as pd
import pytest

import samebits
from samebits.inference.shift import DataShiftWarning
from tests import tiny
from tests.tables import HOUSES, houses

pytestmark = pytest.mark.filterwarnings("error::samebits.inference.shift.DataShiftWarning")
ROWS = houses(60, seed=1)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("houses")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path)
        tiny.Project(None).run(*HOUSES, "epochs=0", table=houses(), until="train")
    return path


@pytest.fixture(scope="module")
def model(directory):
    return samebits.load(directory)


@pytest.mark.parametrize("method", ["predict", "embed", "evaluate"])
@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"area": range(5000, 5060)}, "'area', 60 of 60 values are outside the training range"),
        ({"area": None}, "'area', 60 of 60 cells are blank"),
        ({"sold": "NA"}, "'sold', 60 of 60 cells are blank"),
        ({"heating": ["coal"] * 50 + ["gas"] * 10}, "'heating', 50 of 60 values are unknown"),
    ],
)
def test_shifted_column_raises_one_warning(model, method, changed, message):
    with pytest.warns(DataShiftWarning, match=message) as caught:
        getattr(model, method)(ROWS.assign(**changed))
    assert [warning.filename for warning in caught] == [__file__]


def test_ordinary_rows_raise_no_warning(model):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.evaluate(ROWS)
        model.predict(ROWS[:1].assign(area=None, heating="coal"))
        for start in range(0, 12, 2):
            model.predict(ROWS[start : start + 2])
    assert not caught


def test_cli_prints_the_warning_once(directory, tmp_path, cli):
    ROWS.assign(area=None).to_csv(file := tmp_path / "rows.csv", index=False)
    output = cli("predict", file, "--model", directory, "--out", tmp_path / "out.csv")
    assert output.count("In column 'area', 60 of 60 cells are blank.") == 1


def test_blank_text_column_warns_unless_training_had_as_many_blanks(project):
    table = tiny.tickets()
    table["subject"] = table["subject"].where(table.index % 20 == 0, "")
    project.run("epochs=0", table=table, until="train")
    model = samebits.load()
    model.predict(table[:30].assign(subject=""))
    with pytest.warns(DataShiftWarning, match="'body', 30 of 30 cells are blank"):
        model.predict(table[:30].assign(body=" "))


def test_duplicate_column_is_refused_only_if_needed(model):
    def duplicate(name):
        return pd.concat([ROWS.assign(note="a"), ROWS.assign(note="b")[[name]]], axis=1)

    for name in ("note", "price"):
        pd.testing.assert_frame_equal(model.predict(duplicate(name)), model.predict(ROWS))
    for method, name in ((model.predict, "area"), (model.embed, "id"), (model.evaluate, "price")):
        with pytest.raises(samebits.UserError, match=f"more than one column named '{name}'"):
            method(duplicate(name))
