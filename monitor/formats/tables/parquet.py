"""Parquet, written out as CSV piece by piece, so that its columns are chosen as any table's are."""

import io
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from monitor.core.errors import InputError

CELLS_AT_ONCE = 200_000


def parquet_as_csv(path: Path) -> Iterator[tuple[bytes, int]]:
    """Yield text and its share of the file's bytes, and last of all no text."""
    try:
        left = size = path.stat().st_size
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        count = table.select(pl.len()).collect().item()
        columns = [
            column
            for name, kind in table.collect_schema().items()
            for column in _flat(pl.selectors.by_name(name).as_expr(), name, kind)
        ]
        rows = max(1, CELLS_AT_ONCE // max(1, len(columns)))
        for index, piece in enumerate(table.select(columns).collect_batches(chunk_size=rows)):
            text = io.BytesIO()
            piece.write_csv(
                text, include_header=index == 0, null_value="" if len(columns) > 1 else "NaN"
            )
            share = size * len(piece) // max(count, 1)
            left -= share
            if text.tell():
                yield text.getvalue(), share
        yield b"", left
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        problem = str(error).partition("\n")[0]
        raise InputError(f"cannot read {path} as Parquet: {problem}") from None


def _flat(column: pl.Expr, name: str, kind: pl.DataType) -> Iterator[pl.Expr]:
    if isinstance(kind, pl.Struct):
        for field in kind.fields:
            yield from _flat(column.struct.field(field.name), f"{name}.{field.name}", field.dtype)  # type: ignore[arg-type]
    elif isinstance(kind, pl.Duration):
        yield (column.dt.total_microseconds() / 1e6).alias(name)
    elif kind == pl.String:
        yield column.str.replace_all(r"[\r\n]", " ").alias(name)
    elif not kind.is_nested() and kind != pl.Binary:
        yield column.alias(name)
