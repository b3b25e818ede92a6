"""Tell the user which of their rows a saved model has to hold."""

from samebits.data.columns import Columns
from samebits.data.molecules.columns import MoleculeColumns
from samebits.data.tabular.columns import TableColumns
from samebits.data.words.columns import WordColumns
from samebits.data.words.lexicon import MIN_TEXT_COUNT


def describe_stored_data(columns: Columns) -> str | None:
    """Return None for a model that holds only weights, vocabularies and statistics."""
    if isinstance(columns, TableColumns) and columns.related:
        tables = columns.related.database.tables.items()
        counts = ", ".join(f"{len(table):,} of {name}" for name, table in tables)
        contents = f"rows of the related tables ({counts}) as times, encoded inputs and key digests"
    elif isinstance(columns, MoleculeColumns):
        molecule_count = len(columns.molecules.structures.names)
        contents = f"the names and structures of {molecule_count:,} molecules"
    elif isinstance(columns, WordColumns) and columns.lexicon:
        contents = (
            f"the {len(columns.lexicon.own):,} words, word pairs and misspellings that occur in "
            f"at least {MIN_TEXT_COUNT} training texts"
        )
    else:
        return None
    return f"The saved model holds {contents}. Share it only as you would share that data."
