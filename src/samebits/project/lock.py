"""What dvc.lock says: the parameters that each stage ran with, and the hashes of its files."""

from dataclasses import asdict
from functools import reduce
from operator import getitem
from typing import Any

from samebits.config.params import flatten, parse_yaml, validate
from samebits.config.schema import Params


class Lock:
    def __init__(self, content: bytes) -> None:
        self.stages: dict[str, Any] = (parse_yaml(content.decode()) or {}).get("stages", {})

    def hashes(self, stage: str, kind: str = "outs") -> dict[str, str]:
        return {file["path"]: file["md5"] for file in self.stages.get(stage, {}).get(kind, [])}

    def params(self) -> Params:
        """`check` tracks the whole file."""
        return validate(self._params("check"))

    def changed_params(self, stage: str, params: Params) -> list[str]:
        """Those that were not as in `params` when the stage ran."""
        tree = asdict(params)
        for name, value in self._params(stage).items():
            *sections, last = name.split(".")
            reduce(getitem, sections, tree)[last] = value
        # Validating fills in the keys that an older file left to their defaults.
        then, now = flatten(asdict(validate(tree))), flatten(asdict(params))
        return [name for name in then | now if then.get(name) != now.get(name)]

    def is_behind(self, stage: str) -> bool:
        """Whether the stage last ran before one of the stages that it builds on."""
        made_by = {
            path: (name, md5) for name in self.stages for path, md5 in self.hashes(name).items()
        }
        needs = {made_by[p]: md5 for p, md5 in self.hashes(stage, "deps").items() if p in made_by}
        return (
            stage not in self.stages
            or bool(self.changed_params(stage, self.params()))
            or any(made != used or self.is_behind(name) for (name, made), used in needs.items())
        )

    def _params(self, stage: str) -> dict[str, Any]:
        return self.stages.get(stage, {}).get("params", {}).get("params.yaml", {})
