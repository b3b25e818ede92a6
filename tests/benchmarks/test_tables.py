"""The `tabular` and `relational` recipes, with the settings that `init` writes."""

import json
from statistics import fmean

import pandas as pd
import pytest
from safetensors.numpy import load_file

from tests.benchmarks.running import cost, measure, new_project, reproduce

ADULT = (
    "--data={}/adult/adult.data",
    "--test={}/adult/adult.test",
    "--target=income",
    "data.header=[age, workclass, fnlwgt, education, education-num, marital-status, occupation, "
    "relationship, race, sex, capital-gain, capital-loss, hours-per-week, native-country, income]",
    'data.missing=["?"]',
    'data.replace={{income: {{"<=50K.": "<=50K", ">50K.": ">50K"}}}}',
)
TABLES = {
    "adult": ADULT,
    "california": ("--data={}/california/housing.parquet", "--target=MedHouseVal"),
    "bank_marketing": ("--data={}/bank_marketing/bank-full.csv", "--target=y", "--drop=duration"),
}
SEEDS = range(3)


def project_on(name, data, tmp_path, *more):
    return new_project(tmp_path / "project", *(word.format(data) for word in TABLES[name]), *more)


@pytest.mark.parametrize("name", TABLES)
def test_trees(data, benchmark, report, tmp_path, name):
    project = project_on(name, data, tmp_path)
    seconds, scores = benchmark.pedantic(reproduce, (project, "repro"))
    metric = "rmse" if name == "california" else "auroc"
    ours, peer = scores["test"][metric], measure(project, "table_peers.py", "trees")
    report(
        f"{name}, test {metric}: {ours:.4f} in {seconds:.0f} s; LightGBM {peer['score']:.4f} in "
        f"{peer['seconds']:.0f} s"
    )
    assert seconds <= 120
    met = {"adult": ours >= 0.925, "california": ours <= 0.44}
    assert met.get(name, ours >= peer["score"] - 0.005)


@pytest.mark.parametrize(("width", "batch_size"), [(64, 256), (256, 512)])
def test_column_transformer(data, benchmark, report, tmp_path, width, batch_size):
    size = f"model.table={{width: {width}, layers: 3, heads: 8, dropout: 0.2}}"
    settings = ("model.encoder=transformer", size, "epochs=1", f"batch_size={batch_size}")
    project = project_on("adult", data, tmp_path, *settings)
    ours = benchmark.pedantic(measure, (project, "ours.py", "train"))
    peer = measure(project, "table_peers.py", "transformer")
    count = sum(x.size for x in load_file(project / "out/model/table.safetensors").values())
    ratio = ours["rows_per_second"] / peer["rows_per_second"]
    report(
        f"transformer of width {width}: {ours['rows_per_second']:,.0f} rows/s with {count:,} "
        f"weights; pytorch-frame {peer['rows_per_second']:,.0f} with {peer['parameters']:,}; "
        f"ratio {ratio:.2f}"
    )
    assert ratio >= 2


def test_formula1(data, benchmark, report, tmp_path):
    task = data / "formula1/task_driver_dnf.csv"
    project = new_project(
        tmp_path / "project",
        *(f"--data={task}", "--target=did_not_finish", "--time=date", 'data.missing=["\\\\N"]'),
        *(f"--related={file}" for file in sorted(task.parent.glob("*.csv")) if file != task),
        *("data.related.until=2010-01-01", "data.related.tables.qualifying.lag=-1"),
    )
    alone = new_project(
        tmp_path / "alone",
        *(f"--data={task}", "--target=did_not_finish", "--recipe=tabular", "--time=date"),
        *("data.split.column=split", "data.columns.driverId=category"),
    )

    def runs(own, label):
        found = [reproduce(own, "exp", "run", "--force", "-S", f"seed={seed}") for seed in SEEDS]
        valid, test = ([x[split]["auroc"] for _, x in found] for split in ("valid", "test"))
        longest = max(seconds for seconds, _ in found)
        each = ", ".join(f"{x:.4f}" for x in test)
        report(
            f"formula1, {label}: test auroc {fmean(test):.4f} ({each}), "
            f"valid {fmean(valid):.4f}, at most {longest:.0f} s a run"
        )
        return fmean(test), longest

    score, seconds = benchmark.pedantic(runs, (project, "related tables"))
    assert score > runs(alone, "the date and the driver alone")[0] + 0.02
    assert seconds <= 300
    assert score >= 0.753


def test_all_flights(data, benchmark, report, tmp_path):
    """Each flight also has the earlier flights of its plane and its airport for neighbours."""
    home = data / "nycflights13"
    flights = str(home / "flights.csv.zip")
    links = {"tailnum": "planes", "origin": "airports"}
    past = {"file": flights, "time": "time_hour", "lag": 1, "links": links}
    past["columns"] = {"dep_delay": "number", "arr_delay": "number", "carrier": "category"}
    project = new_project(
        tmp_path / "project",
        *(f"--data={flights}", "--target=dep_delay", "--time=time_hour", "data.missing=[NA]"),
        *(f"--drop={name}" for name in ("dep_time", "arr_time", "arr_delay", "air_time")),
        *(f"--related={home / name}.csv" for name in ("planes", "airports", "weather")),
        f"data.related.tables.past={json.dumps(past)}",
    )
    _, costs = benchmark.pedantic(cost, (project, "samebits", "stage", "preprocess"))
    rows = len(pd.read_parquet(project / "out/prepared/rows.parquet"))
    report(f"nycflights13, {rows:,} rows: {costs['seconds']:.0f} s, {costs['mb']:,.0f} MB")
    assert costs["seconds"] < 60
    assert costs["mb"] < 4000
