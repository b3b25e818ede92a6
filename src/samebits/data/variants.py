"""Keep the rows of extra files out of training wherever what they were made from is held out."""

import numpy as np
import pandas as pd

from samebits.config.schema import ExtraParams
from samebits.data.cells import among
from samebits.errors import UserError, listing

UNUSED = "unused"  # the role of such a row


class Variants:
    def __init__(
        self, links: pd.DataFrame, labels: pd.DataFrame, is_extra: np.ndarray, settings: ExtraParams
    ) -> None:
        """`links` is indexed by id. Rows that agree in one of its columns are variants of each
        other, unless that cell is blank. Its column `origin` holds ids."""
        self.is_extra, origins = is_extra, links["origin"]
        if not settings.origin:  # A file that counts its rows afresh has the same ids by chance.
            links = links.assign(origin=origins.str.cat(labels, sep="\0").mask(origins == "", ""))
        self.codes = [pd.factorize(cells.mask(cells == ""))[0] for _, cells in links.items()]
        if settings.origin:
            lost = is_extra & (origins != "") & ~among(origins, origins[~is_extra])
        else:
            lost = is_extra & ~self._linked_to(~is_extra) & settings.variants
        if lost.any():
            raise UserError(
                f"The rows {listing(links.index[lost], most=3)} of data.extra.files name no "
                "original row, so they might be variants of held-out ones. Name the column of "
                "their originals' ids in data.extra.origin, and leave it blank for new rows. If "
                "all are new, set data.extra.variants to false."
            )

    def settle(self, roles: np.ndarray) -> np.ndarray:
        """Give the extra rows their role, from that of the others."""
        tainted, count = ~self.is_extra & (roles != "train"), -1
        while count < (count := int(tainted.sum())):  # A variant may have variants of its own.
            tainted |= self.is_extra & self._linked_to(tainted)
        roles = roles.copy()
        roles[self.is_extra] = np.where(tainted, UNUSED, "train")[self.is_extra]
        return roles

    def _linked_to(self, rows: np.ndarray) -> np.ndarray:
        return np.any([np.isin(own, own[rows & (own >= 0)]) for own in self.codes], axis=0)
