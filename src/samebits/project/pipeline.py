"""Bring an older project's dvc.yaml up to date, and keep what its owner has put in it."""

from pathlib import Path

from ruamel.yaml import YAML

from samebits.config.params import parse_yaml

TEMPLATE = Path(__file__).parent / "template"
PIPELINE = "dvc.yaml"
SAME_AS = {"deps": ["deps"], "outs": ["outs", "plots", "metrics"]}  # where a path may be listed


def missing_stages(project: Path) -> list[str]:
    if not (project / PIPELINE).is_file():
        return []
    own = parse_yaml(project / PIPELINE)["stages"]
    return [name for name in parse_yaml(TEMPLATE / "pipeline.yaml")["stages"] if name not in own]


def update_pipeline(project: Path) -> list[str]:
    """Add the stages, dependencies and outputs that it lacks. Return the file if it was changed."""
    if not (project / PIPELINE).is_file():
        return []
    yaml = YAML()
    yaml.width = 100
    yaml.indent(sequence=4, offset=2)
    own, wanted = yaml.load(project / PIPELINE), yaml.load(TEMPLATE / "pipeline.yaml")["stages"]
    changed = False
    for place, (name, stage) in enumerate(wanted.items()):
        if name not in own["stages"]:
            own["stages"].insert(place, name, stage)
            changed = True
        for key in SAME_AS:
            entries = [x for kind in SAME_AS[key] for x in own["stages"][name].get(kind, [])]
            # An entry with options is a section under its path.
            paths = [path for x in entries for path in (x if isinstance(x, dict) else [x])]
            if lacking := [path for path in stage[key] if path not in paths]:
                own["stages"][name].setdefault(key, []).extend(lacking)
                changed = True
    if changed:
        yaml.dump(own, project / PIPELINE)
    return [PIPELINE] * changed
