"""Write a text model as ONNX, and check it against the model's own answers.

Shapes: B rows, L tokens in the longest, D width.
"""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from samebits.config.schema import VectorParams
from samebits.data.examples import Examples
from samebits.data.pretrained import Pretrained
from samebits.errors import UserError
from samebits.inference.embedding import combine
from samebits.inference.saved import Member
from samebits.models.transformer import layer_states, open_transformer

TOLERANCE = 1e-4  # of an output's largest value, or of 1
ROWS_AT_ONCE = 16


class Graph(nn.Module):
    """The plain transformers model, with pooling and the heads of the tasks that it serves."""

    def __init__(self, member: Member, folder: Path, settings: VectorParams) -> None:
        super().__init__()
        self.model = open_transformer(Pretrained(folder), dropout=None)
        self.heads, self.member, self.settings = member.network.heads, member, settings
        segments = ["token_type_ids"] * (getattr(self.model.config, "type_vocab_size", 0) > 1)
        self.inputs = ["input_ids", "attention_mask", *segments]
        self.outputs = ["features", *(f"{task.name}_output" for task in member.served)]

    def forward(self, *grids: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.inputs, grids, strict=True))  # each (B, L)
        layers = layer_states(self.model, self.settings.layers != "last", **inputs)
        real, own = inputs["attention_mask"][..., None], self.member.network.encoder.pooling

        def pool(states: Tensor, pooling: str) -> Tensor:
            return states[:, 0] if pooling == "cls" else (states * real).sum(1) / real.sum(1)

        pooled = [pool(states, self.settings.pooling or own) for states in layers]
        pairs = zip(self.member.tasks, self.heads, strict=True)
        served = [(task, head) for task, head in pairs if task in self.member.served]
        answers = (task.finish(head(pool(layers[-1], own))) for task, head in served)
        return combine(torch.stack(pooled, dim=1), self.settings), *answers

    def grids(self, examples: Examples) -> dict[str, np.ndarray]:
        real = examples.grid()
        padding = getattr(self.model.config, "pad_token_id", None) or 0
        tokens, segments = np.full(real.shape, padding), np.zeros(real.shape, np.int64)
        tokens[real], segments[real] = examples.elements["tokens"], examples.elements["segments"]
        return dict(zip(self.inputs, [tokens, real.astype(np.int64), segments], strict=False))


def write_onnx(path: Path, graph: Graph, examples: Examples, expected: list[np.ndarray]) -> float:
    """`expected` holds each output for these examples. Return the largest difference."""
    import onnxruntime

    _export(graph.cpu().eval(), path)
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    batches = np.array_split(np.arange(len(examples)), -(-len(examples) // ROWS_AT_ONCE))
    found = [session.run(None, graph.grids(examples.take(rows))) for rows in batches]
    differences = [
        float(np.abs(np.concatenate(theirs) - ours).max() / max(np.abs(ours).max(), 1))
        for ours, *theirs in zip(expected, *found, strict=True)
    ]
    if not all(difference <= TOLERANCE for difference in differences):
        for file in path.parent.glob(f"{path.name}*"):
            file.unlink()
        raise UserError(
            f"As ONNX, this model's answers differ from its own by {np.max(differences):.2g}, so "
            "it was not written. Set export.onnx to false."
        )
    return max(differences)


def _export(graph: Graph, path: Path) -> None:
    sample = tuple(torch.ones(3, 5, dtype=torch.int64) for _ in graph.inputs)
    sizes = tuple({0: "rows", 1: "tokens"} for _ in sample)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                graph,
                sample,
                input_names=graph.inputs,
                output_names=graph.outputs,
                dynamic_shapes=(sizes,),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(f"Torch cannot write this model as ONNX ({cause}).") from None
    assert program is not None
    # The exporter's notes hold stack traces, and so this machine's paths.
    program.model.graph.metadata_props.clear()
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.save(path)
