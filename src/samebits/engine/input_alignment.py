"""Match an earlier encoder's weights to this run's inputs, by column name and by value."""

import logging
from typing import Any, cast

from torch import nn

from samebits.data.vocabulary import FIRST, UNKNOWN
from samebits.engine.input_schema import CellSchema, InputSchema, TextSchema
from samebits.engine.tensor_mapping import NO_MATCH, TensorMapping, match_keys, match_values
from samebits.errors import listing
from samebits.models.number_refit import refit_number_embeddings

log = logging.getLogger(__name__)

MLP_INPUT_WEIGHTS = ("backbone.affine.weight", "backbone.blocks.0.0.weight")


def align_inputs(
    mapping: TensorMapping, network: nn.Module, old: InputSchema, new: InputSchema
) -> None:
    _align_cells(mapping, "encoder.cells.", old.cells, new.cells)
    _align_graph(mapping, old, new)
    _align_trunk(mapping, network, old, new)
    for name, module in network.named_modules():
        if getattr(module, "kind", None) == "text":
            _align_text(mapping, f"{name}.", old.text, new.text)
            _align_tokens(mapping, f"{name}.", module, old.text.tokens, new.text.tokens)


def _find_permutation(
    mapping: TensorMapping, prefixes: list[str], old_keys: list[str], new_keys: list[str]
) -> list[int] | None:
    """If the keys differ in more than order, reject the tensors under `prefixes` instead."""
    if not (different_keys := sorted({*old_keys} ^ {*new_keys})):
        return match_keys(old_keys, new_keys)
    for prefix in prefixes:
        mapping.reject(prefix, f"only one of the models has the inputs {listing(different_keys)}")
    return None


def _expand_blocks(permutation: list[int], width: int, start: int = 0) -> list[int]:
    """Turn a permutation of blocks of `width` elements into one of their elements."""
    return [start + block * width + offset for block in permutation for offset in range(width)]


def _match_column_values(column: str, old_values: list[str], new_values: list[str]) -> list[int]:
    indices = match_values(old_values, new_values)
    if new_count := indices.count(NO_MATCH):
        log.info(f"The earlier model lacks {new_count:,} of {len(indices):,} values of {column!r}.")
    return indices


def _align_cells(mapping: TensorMapping, prefix: str, old: CellSchema, new: CellSchema) -> None:
    numbers = f"{prefix}numbers."
    if permutation := _find_permutation(mapping, [numbers], [*old.scales], [*new.scales]):
        for name in mapping.get_names(numbers):
            mapping.reindex(name, permutation)
        if old.scales != new.scales:
            _refit_numbers(mapping, numbers, old, new)

    table = f"{prefix}categories.weight"
    if not _find_permutation(mapping, [table], [*old.categories], [*new.categories]):
        return
    starts, row_count = {}, 0
    for column, values in old.categories.items():
        starts[column] = row_count
        row_count += FIRST + len(values)
    indices = []
    for column, values in new.categories.items():
        matches = _match_column_values(column, old.categories[column], values)
        # A new value starts from the vector that the earlier model would have given it.
        slots = [*range(FIRST), *(UNKNOWN if i == NO_MATCH else FIRST + i for i in matches)]
        indices += [starts[column] + slot for slot in slots]
    mapping.reindex(table, indices)


def _refit_numbers(mapping: TensorMapping, prefix: str, old: CellSchema, new: CellSchema) -> None:
    weights, initial = (
        {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}
        for tensors in (mapping.weights, mapping.initial)
    )
    scale_pairs = [(old.scales[name], scale) for name, scale in new.scales.items()]
    if refitted := refit_number_embeddings(weights, initial, scale_pairs):
        for name in weights.keys() - refitted.keys():
            del mapping.weights[prefix + name]
        for name, tensor in refitted.items():
            mapping.replace(prefix + name, tensor)


def _align_graph(mapping: TensorMapping, old: InputSchema, new: InputSchema) -> None:
    mapping.reorder_children("encoder.graph.messages.", [*old.route_depths], [*new.route_depths])
    mapping.reorder_children("encoder.graph.rows.", [*old.related_tables], [*new.related_tables])
    for index, (table, new_cells) in enumerate(new.related_tables.items()):
        prefix = f"encoder.graph.rows.{index}."
        if (name := f"{prefix}linear.weight") not in mapping.weights:
            continue
        old_cells = old.related_tables[table]
        _align_cells(mapping, f"{prefix}cells.", old_cells, new_cells)
        if permutation := _find_permutation(mapping, [name], old_cells.names, new_cells.names):
            cell_width = mapping.weights[name].shape[1] // len(permutation)
            mapping.reindex(name, _expand_blocks(permutation, cell_width), dim=1)


def _align_trunk(
    mapping: TensorMapping, network: nn.Module, old: InputSchema, new: InputSchema
) -> None:
    """A trunk's input is the cells, then one vector for each direct route, then that of text."""
    prefix = "encoder.trunk."
    mlp_names, token_names = [prefix + x for x in MLP_INPUT_WEIGHTS], f"{prefix}names.weight"
    dependent_names = [*mlp_names, token_names]
    cells = _find_permutation(mapping, dependent_names, old.cells.names, new.cells.names)
    routes = _find_permutation(mapping, dependent_names, old.direct_routes, new.direct_routes)
    old_vectors, new_vectors = ([*x.direct_routes, "text"] for x in (old, new))
    mapping.reorder_children(f"{prefix}others.", old_vectors, new_vectors)
    if cells is None or routes is None:
        return

    def permute_inputs(name: str, dim: int, start: int, cell_width: int, route_width: int) -> None:
        indices = [*range(start), *_expand_blocks(cells, cell_width, start)]
        indices += _expand_blocks(routes, route_width, len(indices))
        indices += range(len(indices), mapping.weights[name].shape[dim])
        mapping.reindex(name, indices, dim)

    if token_names in mapping.weights:
        permute_inputs(token_names, dim=0, start=1, cell_width=1, route_width=1)
    for name in mlp_names:
        if name in mapping.weights and name in mapping.initial:
            trunk_widths = cast(list[int], network.get_submodule("encoder.trunk").input_widths)
            route_width = trunk_widths[len(cells)] if routes else 0
            permute_inputs(
                name, dim=1, start=0, cell_width=trunk_widths[0], route_width=route_width
            )


def _align_text(mapping: TensorMapping, prefix: str, old: TextSchema, new: TextSchema) -> None:
    mapping.reorder_children(f"{prefix}fields.tables.", old.names, new.names)
    for column, values in new.vocabularies.items():
        if column in old.vocabularies:
            mapping.reindex(
                f"{prefix}fields.tables.{new.names.index(column)}.values.weight",
                _match_column_values(column, old.vocabularies[column], values),
            )
    # In `marks` and `types`, row 0 stands for none. Renamed text columns keep their positions.
    if old.names != new.names and {*old.names} == {*new.names}:
        log.warning(
            f"The earlier model read its text columns in the order {listing(old.names)}, and has "
            "to adapt to the new token positions. To avoid that, keep that order in data.columns."
        )
        marks = match_keys(["", *old.names], ["", *new.names])
        mapping.reindex(f"{prefix}fields.marks.weight", marks)
    types = match_values(["", *old.entity_types], ["", *new.entity_types])
    mapping.reindex(f"{prefix}fields.types.weight", types)


def _align_tokens(
    mapping: TensorMapping, prefix: str, encoder: Any, old_tokens: list[str], new_tokens: list[str]
) -> None:
    """A new BERT's tokenizer is trained on each run's rows, so its ids change with them."""
    if not old_tokens or old_tokens == new_tokens:
        return
    embeddings = encoder.model.get_input_embeddings()
    name = next(name for name, module in encoder.named_modules() if module is embeddings)
    indices = match_keys(old_tokens, new_tokens)
    log.info(f"The earlier model lacks {indices.count(NO_MATCH):,} of {len(indices):,} tokens.")
    padding = [NO_MATCH] * (len(embeddings.weight) - len(indices))
    mapping.reindex(f"{prefix}{name}.weight", indices + padding)
