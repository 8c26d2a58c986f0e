"""A checksum of a table's rows that does not depend on which files hold them, or in which order.

It is the sum of a hash of each row, so the tallies of parts add up to that of the table. Every written cell passes
through it, so text is hashed with XXH3, at a tenth of the cost of SHA-256. XXH3's values are fixed by its
specification, as those of polars' own hash are not.
"""

from collections.abc import Iterable
from functools import cache

import polars as pl
import polars_hash

from caseline.core.base import hashing

_MODULUS = 2**63
"""A tally fits in the version of a Delta transaction."""


def of_rows(rows: pl.DataFrame) -> int:
    """A null counts for nothing, so a column that a table gains later changes no tally."""
    cells = [_cell(column.name, column.dtype) for column in rows if column.null_count() < len(column)]
    if not cells:
        return 0
    hashes = rows.select(pl.sum_horizontal(cells)).to_series()
    # SplitMix64's last step. Without it, two rows could swap a cell unnoticed.
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes = (hashes ^ (hashes // 2**shift)) * pl.Series([factor], dtype=pl.UInt64)
    return int((hashes ^ (hashes // 2**31)).cast(pl.Int128).sum()) % _MODULUS


def total(tallies: Iterable[int]) -> int:
    return sum(tallies) % _MODULUS


@cache
def _cell(name: str, kind: pl.DataType) -> pl.Expr:
    """A column's cells as 64 bits each, which differ from those of the same cells in another column."""
    cell = pl.col(name)
    if kind in (pl.String, pl.Binary):
        bits = polars_hash.col(name).nchash.xxh3_64()
    elif kind == pl.Float64:
        bits = cell.reinterpret(dtype=pl.UInt64)
    else:
        bits = cell.to_physical().cast(pl.Int64).reinterpret(dtype=pl.UInt64)
    salt = hashing.of_bytes(name.encode())
    offset, odd_factor = int(salt[:16], 16), int(salt[16:32], 16) | 1
    return (bits.xor(pl.lit(offset, pl.UInt64)) * pl.lit(odd_factor, pl.UInt64)).alias(name)
