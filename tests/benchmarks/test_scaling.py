"""Each recipe's stages and commands, on its sample and on ten times as many rows."""

import sys

import pandas as pd
import pytest

from samebits.config.params import read_params
from samebits.data.reading import read_table
from samebits.stages import STAGES
from tests.benchmarks.running import cost, new_project

# So that the work around training shows, there is little training.
BRIEF = ("epochs=1", "train.fraction=0.02")
RECIPES = {
    "text": ("model.layers=1",),
    "pretrain": ("pretrain.epochs=0",),
    "relations": ("model.layers=1",),
    "tabular": (),
    "relational": (),
    "molecules": (),
    "spelling": ("model.layers=1", "export.splits=[test]"),
}
LOAD = "import pandas, samebits; samebits.load().predict(pandas.read_csv('new.csv'))"


def multiply(project, times):
    """Copies get ids and molecules of their own. A line is joined to another in each."""
    data = read_params(project / "params.yaml").data
    for path in (project / name for name in (data.train, data.structures) if name):
        if data.lines:
            lines = path.read_text(encoding="utf-8").splitlines()
            halves = [(x[: x.index(" ", 3)], x[x.index(" ", 3) :]) for x in lines]
            mixed = (
                halves[row][0] + halves[row - n][1]
                for n in range(times)
                for row in range(len(lines))
            )
            path.write_text("\n".join(mixed), encoding="utf-8")
        else:
            table = read_table(path)
            copies = (table.assign(**{data.id: table[data.id] + f"_{n}"}) for n in range(times))
            pd.concat(copies).to_csv(path, index=False)
    rows = read_table(project / data.train, settings=data).rename(columns={"clean": "noisy"})
    rows[: len(rows) // 4].to_csv(project / "new.csv", index=False)


def costs(folder, recipe, times):
    multiply(project := new_project(folder, f"--recipe={recipe}", *BRIEF, *RECIPES[recipe]), times)
    commands = {stage: ("samebits", "stage", stage) for stage in STAGES}
    commands["command"] = ("samebits", "predict", "new.csv", "--out=predictions.csv")
    commands["load"] = (sys.executable, "-c", LOAD)
    return {name: cost(project, *command)[1] for name, command in commands.items()}


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("recipe", RECIPES)
def test_scaling(benchmark, report, tmp_path, recipe):
    small = costs(tmp_path / "small", recipe, 1)
    large = benchmark.pedantic(costs, (tmp_path / "large", recipe, 10))
    form = "{0} {1[seconds]:.0f}/{2[seconds]:.0f} s, {1[mb]:.0f}/{2[mb]:.0f} MB"
    spelt = (form.format(name, small[name], own) for name, own in large.items())
    report(f"{recipe}: {'; '.join(spelt)}")
    assert all(own["seconds"] < 11 * small[name]["seconds"] for name, own in large.items())
