"""Send the curves to TensorBoard or Weights & Biases, when train.report_to asks for it."""

import os
import secrets
import shutil
import time
from dataclasses import asdict
from pathlib import Path

from samebits.config.layout import fold_name, project_root
from samebits.config.schema import Params
from samebits.data.files import untracked_folder
from samebits.engine.curves import Outlet, Point
from samebits.errors import UserError


def open_tracker(kind: str, work: Path, params: Params, fold: int | None) -> Outlet:
    # A run's name lies with its checkpoints, so that it lasts across a kill.
    if not (path := work / "name").is_file() or not path.stat().st_size:
        label = os.environ.get("DVC_EXP_NAME") or time.strftime("%Y%m%d-%H%M%S")
        label += f"-{fold_name(fold)}" if fold else ""
        path.write_text(f"{label}-{secrets.token_hex(2)}", encoding="utf-8")
    name = path.read_text(encoding="utf-8")
    return TensorBoard(name) if kind == "tensorboard" else WandB(name, params)


def _scalars(points: dict[str, Point]) -> dict[str, float]:
    return {
        f"{curve}/{name}": value
        for curve, point in points.items()
        for name, value in point.items()
        if value is not None
    }


class TensorBoard:
    def __init__(self, name: str) -> None:
        from tensorboardX import SummaryWriter

        folder = project_root() / "runs" / name
        shutil.rmtree(folder, ignore_errors=True)
        self.writer = SummaryWriter(str(untracked_folder(folder)), flush_secs=10)

    def add(self, step: int, points: dict[str, Point]) -> None:
        for tag, value in _scalars(points).items():
            self.writer.add_scalar(tag, value, step)

    def close(self) -> None:
        self.writer.close()


class WandB:
    """It is sent the curves and the parameters: no rows, code or console output."""

    def __init__(self, name: str, params: Params) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        settings = wandb.Settings(
            console="off",
            disable_git=True,
            save_code=False,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
        )
        try:
            self.run = wandb.init(
                project=os.environ.get("WANDB_PROJECT") or project_root().resolve().name,
                dir=untracked_folder(project_root() / "runs" / "wandb"),
                id=name,
                name=name,
                resume="allow",
                config=asdict(params),
                settings=settings,
            )
        except wandb.Error as error:
            raise UserError(
                f"Weights & Biases could not start ({error}). Run `wandb login`, set "
                "WANDB_MODE=offline, or take wandb out of train.report_to."
            ) from None
        self.first_unsent = self.run.step

    def add(self, step: int, points: dict[str, Point]) -> None:
        if step >= self.first_unsent:
            self.run.log(_scalars(points), step=step, commit=True)

    def close(self) -> None:
        self.run.finish()
