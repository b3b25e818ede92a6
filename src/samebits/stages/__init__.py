"""One module per stage of dvc.yaml. Each has `run(params)`."""

import importlib

STAGES = ("check", "preprocess", "pretrain", "train", "predict", "evaluate", "export")
TEAM_STAGES = ("pretrain", "train", "predict", "export")  # They can use several processes.


def run_stage(name: str) -> None:
    from samebits.config.extensions import use_code
    from samebits.config.params import read_params

    params = read_params()
    use_code(params.code)
    # Imported by name, so that a stage pays only for the libraries that it uses.
    importlib.import_module(f"{__name__}.{name}").run(params)
