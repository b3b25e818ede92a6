"""Keyed digests, which let a saved model match keys that it does not store."""

from hashlib import blake2b

import pandas as pd

from samebits.data.cells import keys_of

SALT_BYTES = 16
DIGEST_BYTES = 12  # A collision among a billion keys has a probability below 1e-11.


def derive_salt(training_keys: pd.DataFrame) -> str:
    """Hash the training rows' keys. The salt is reproducible, and differs between data sets."""
    state = blake2b(digest_size=SALT_BYTES)
    for _, cells in training_keys.items():
        state.update("\0".join(keys_of(cells).tolist()).encode())
    return state.hexdigest()


def digest_keys(cells: pd.Series, salt: str) -> pd.Series:
    """Replace each key by its hexadecimal digest. A blank key stays blank."""
    codes, keys = pd.factorize(keys_of(cells))
    salt_bytes = bytes.fromhex(salt)
    digests = [
        blake2b(key.encode(), digest_size=DIGEST_BYTES, key=salt_bytes).hexdigest() if key else ""
        for key in keys.tolist()
    ]
    return pd.Series(pd.array(digests, dtype="str").take(codes), cells.index, name=cells.name)
