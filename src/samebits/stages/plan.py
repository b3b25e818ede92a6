"""What the two stages that train have in common: a job a fold, and all that decides the bytes."""

import hashlib
import json
import logging
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from shutil import rmtree
from typing import Any, ClassVar

from safetensors import SafetensorError

from samebits.config.layout import PREPARED, of_fold
from samebits.config.schema import ModelParams, Params
from samebits.data.columns import Columns
from samebits.data.files import folder_checksums
from samebits.data.pretrained import fetch
from samebits.engine.history import History
from samebits.engine.input_schema import InputSchema
from samebits.engine.loop import fit
from samebits.engine.machine import Machine
from samebits.engine.trainer import Job
from samebits.engine.work import claimed
from samebits.errors import UserError
from samebits.models.base import Encoder
from samebits.models.encoders import encoder_kind
from samebits.stages.prepared import Prepared, PreparedFold
from samebits.stages.stamps import code_stamp, own_code_stamp

log = logging.getLogger(__name__)


class Plan(ABC):
    stage: ClassVar[str]
    outputs: ClassVar[tuple[Path, ...]]
    checkpoints: ClassVar[Path]
    curves: ClassVar[Path]

    def __init__(self, params: Params, machine: Machine) -> None:
        self.params, self.machine, self.prepared = params, machine, Prepared()
        self.source = fetch(params.model) if params.model.name else None
        self.platform = machine.describe() | {n: version(n) for n in ("transformers", "numpy")}

    @abstractmethod
    def build(self, fold: PreparedFold) -> Job: ...

    @abstractmethod
    def own_inputs(self) -> dict[str, Any]:
        """The parameters and the weights that the job starts from."""

    @abstractmethod
    def save(self, fold: PreparedFold, job: Job, history: History) -> Any:
        """Write a fold's outputs. The job's network is as its last step left it."""

    @abstractmethod
    def finish(self, saved: list[Any]) -> None:
        """Write the other outputs, from what `save` returned for each fold."""

    def job(self, fold: int = 1) -> Job:
        prepared_fold = self.prepared.fold(fold)
        job = self.build(prepared_fold)
        return replace(
            job,
            fold=fold if len(self.prepared.folds) > 1 else None,
            schema=InputSchema.from_columns(prepared_fold.columns),
        )

    def encoder(self, model: ModelParams, columns: Columns, seed: int) -> Encoder:
        revision = self.source.revision if self.source else None
        model = replace(model, revision=revision)
        return encoder_kind(columns.encoder).build(model, columns, seed)

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """All that decides the run's bytes. It is looked at afresh, as a stamp may be stale."""
        return {
            **self.own_inputs(),
            "prepared rows": folder_checksums(PREPARED),
            **code_stamp(self.stage),
            **own_code_stamp(self.stage, self.params),
            "platform": self.platform,
        }

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.inputs).encode()).hexdigest()[:16]

    def carry_out(self) -> None:
        """Train, and have the leading process save while the run could still be resumed."""
        self._require_agreement()
        if not self.machine.team.leads:
            for fold in self.prepared.folds:
                self._train(fold, work=None)
            return
        # DVC does this too, but a run on several machines is started without it.
        for output in self.outputs:
            rmtree(output, ignore_errors=True)
        with claimed(self.key) as work:
            self.finish([self._train(f, of_fold(work, f.number)) for f in self.prepared.folds])

    def _train(self, fold: PreparedFold, work: Path | None) -> Any:
        job, number = self.job(fold.number), fold.number
        if job.fold:
            log.info(f"Fold {number} of {len(self.prepared.folds)}.")
        checkpoints, curves = of_fold(self.checkpoints, number), of_fold(self.curves, number)
        history = fit(job, self.machine, work=work, checkpoints=checkpoints, curves=curves)
        try:
            return work and self.save(fold, job, history)
        except SafetensorError as error:
            raise UserError(
                f"The model could not be written ({error}). Free some disk space and run again, "
                "to go on from the last checkpoint."
            ) from None

    def _require_agreement(self) -> None:
        team = self.machine.team
        leaders = json.loads(team.leaders(json.dumps(self.inputs).encode()))
        unlike = [name for name, own in self.inputs.items() if leaders.get(name) != own]
        if team.anyone(bool(unlike)):
            who = f"Process {team.rank}" if unlike else "Another process"
            raise UserError(
                f"{who} differs from the first in its {' and '.join(unlike) or 'inputs'}. Every "
                "machine needs the same commit, libraries and kind of processor, and the same "
                "outputs of the stages before."
            )
