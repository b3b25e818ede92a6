"""The manual says what the product does."""

import re
import shlex
from pathlib import Path

import pandas as pd

from samebits.config.compose import RECIPES
from samebits.data.files import read_json
from scripts import parameters
from tests.tiny import ROOT, shell, tickets

README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_commands_work(tmp_path, monkeypatch, tiny_model, warm, cli):
    """With a tiny model, and in this environment. CI itself runs the two for a clone."""
    monkeypatch.chdir(tmp_path)
    tickets(60)[["id", "body", "topic"]].to_csv("tickets.csv", index=False)
    tickets(5, seed=1)[["body"]].to_csv("new.csv", index=False)
    block = re.findall(r"(?s)```sh\n(.*?)```", README)[1]
    printed = {}
    for command in re.split(r"\n+| && ", block.strip()):
        words = shlex.split(command, comments=True)
        if words[0] == "cd":
            monkeypatch.chdir(words[1])
        elif words[0] != "pip":
            small = [f"model.name={tiny_model()}", "epochs=1"] * (words[1] == "init")
            is_ours = words[0] == "samebits"
            printed[words[1]] = cli(*words[1:], *small) if is_ours else shell(".", *words)
    assert len(pd.read_csv("predictions.csv")) == 5
    assert "lr" in printed["compare"]
    assert "byte for byte" in printed["verify"]
    assert "oof" in read_json(Path("metrics.json"))


def test_the_parameter_reference_is_current():
    assert parameters.PAGE.read_text(encoding="utf-8") == parameters.page()


def test_every_recipe_and_page_is_in_the_readme():
    assert all(f"`{recipe.stem}`" in README for recipe in RECIPES.glob("*.yaml"))
    assert all(f"(docs/{page.name})" in README for page in PAGES[1:])


def test_every_link_leads_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.is_file(), (page, link)
            titles = re.findall(r"(?m)^#+ (.+)", target.read_text("utf-8")) if anchor else [""]
            assert anchor in [
                re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles
            ], link
