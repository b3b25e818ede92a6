"""The encoders that a saved model may name. Each is imported on demand, as its libraries are slow
to load."""

from samebits.config.extensions import look_up
from samebits.models.base import Encoder


def _text() -> type[Encoder]:
    from samebits.models.text import TextEncoder

    return TextEncoder


def _table() -> type[Encoder]:
    from samebits.models.table.encoder import TableEncoder

    return TableEncoder


def _molecule() -> type[Encoder]:
    from samebits.models.molecule.encoder import MoleculeEncoder

    return MoleculeEncoder


def _words() -> type[Encoder]:
    from samebits.models.words import WordEncoder

    return WordEncoder


ENCODERS = {"text": _text, "table": _table, "molecule": _molecule, "words": _words}


def encoder_kind(kind: str) -> type[Encoder]:
    return look_up("kind of encoder", kind, ENCODERS)()
