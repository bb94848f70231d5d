"""Records as a Parquet file, a row group at a time. It needs the `parquet` extra."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

_TIME = pa.timestamp("ms", "UTC")
_TYPES = {str: pa.string(), int: pa.int64(), datetime: _TIME, list[str]: pa.list_(pa.string())}
_BATCH_ROWS = 256
_GROUP_BYTES = 16 * 2**20


def write_parquet(columns: Mapping[str, Any], file: IO[bytes], records: Iterable[Mapping[str, Any]]) -> None:
    """A column's type does not depend on its values. Times are given as ISO 8601 text."""
    schema = pa.schema((name, _TYPES[kind]) for name, kind in columns.items())
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for group in _groups(schema, iter(records)):
            writer.write_table(pa.Table.from_batches(group))


def _groups(schema: Any, records: Iterator[Mapping[str, Any]]) -> Iterator[list[Any]]:
    as_given = pa.schema(field.with_type(pa.string()) if field.type == _TIME else field for field in schema)
    group, size = [], 0
    while rows := list(islice(records, _BATCH_ROWS)):
        group.append(pa.RecordBatch.from_pylist(rows, as_given).cast(schema))
        if (size := size + group[-1].nbytes) >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
