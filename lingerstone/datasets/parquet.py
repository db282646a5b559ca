"""Arrays to and from Parquet. A row's vector, such as its observation, is a list of fixed size.

A row's history and labels would be large, and rows may be filtered or shuffled. So each row has
instead its episode's `record`, which Parquet stores only once, and the number of its `play` there.

pyarrow is an extra, so it is imported only inside the functions that need it.
"""

import base64
import contextlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lingerstone.envs.objects import Record
from lingerstone.envs.records.arrays import decode_lines
from lingerstone.envs.records.decoding import Arrays
from lingerstone.envs.records.extras import Extras
from lingerstone.envs.records.files import PARQUET_SIGNATURE
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, brief, require_extra
from lingerstone.helpers.validation import require_version

Writer = Callable[[Arrays, Sequence[Record]], None]  # takes the rows of some whole episodes

VERSION = 2  # it added the columns `record` and `play`
DESCRIPTION_KEY = b"lingerstone"  # in the schema's metadata

# The type of each column's values. Other tools may widen them, and reading narrows them again.
VALUE_TYPES = {
    "observation": "int8",
    "action_mask": "int8",
    "action": "int64",
    "seat": "int64",
    "episode": "int64",
    "deal": "int64",
    "reward": "float32",
    "returns": "float32",
    "terminated": "bool",
    "truncated": "bool",
    "forced": "bool",
    "ending": "string",
    "agent": "string",
    "scores": "float32",
}
VECTORS = ("observation", "action_mask", "scores")
# pandas and polars drop our description. Without one, these columns show that a file is ours.
TELLTALE_COLUMNS = ("observation", "action")
SOURCE_COLUMNS = ("record", "play")
EXTRA_COLUMNS = ("history", "new_plays", "features", "forecasts", "hands", "rivals", "options")
ROWS_DECODED_AT_ONCE = 16_384
HISTORY_AT_ONCE = 2**21  # plays, over all the rows of a batch
MAX_DICTIONARY_BYTES = 2**30  # past its limit, Arrow would write a record out for every row
DAMAGED = "it is damaged, since its parts disagree; copy or collect it again"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # the row numbers from before a filter


def is_parquet(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                return file.read(len(PARQUET_SIGNATURE)) == PARQUET_SIGNATURE
    return False


@contextlib.contextmanager
def parquet_writer(path: Path, description: dict[str, Any]) -> Iterator[Writer]:
    """Gives a function that adds a row group to a new file. It must be called at least once."""
    require_extra("data", "Parquet", "pyarrow")
    import pyarrow as pa
    import pyarrow.parquet as pq

    metadata = {DESCRIPTION_KEY: json.dumps({"version": VERSION, **description})}
    writer: Any = None  # it needs the schema, and so waits for the first arrays

    def write(arrays: Arrays, records: Sequence[Record]) -> None:
        nonlocal writer
        columns = {name: _to_column(array) for name, array in arrays.items()}
        table = pa.table(columns | _source_columns(records), metadata=metadata)
        if writer is None:
            writer = pq.ParquetWriter(
                file,
                table.schema,
                compression="zstd",
                write_page_checksum=True,
                dictionary_pagesize_limit=MAX_DICTIONARY_BYTES,
            )
        writer.write_table(table)

    with files.create(path) as file:
        try:
            yield write
        finally:
            if writer is not None:
                writer.close()


def _source_columns(records: Sequence[Record]) -> dict[str, Any]:
    import pyarrow as pa

    plays = [np.arange(record.plays, dtype=np.int32) for record in records]
    record_of_row = np.repeat(np.arange(len(records), dtype=np.int32), list(map(len, plays)))
    lines = [record.to_json() for record in records]
    return {
        "record": pa.DictionaryArray.from_arrays(record_of_row, lines),
        "play": np.concatenate(plays),
    }


def _to_column(array: np.ndarray) -> Any:
    import pyarrow as pa

    if array.ndim == 1:
        return pa.array(array)
    return pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1])


def read_parquet(path: Path, rows: int, extras: Extras) -> Iterator[Arrays]:
    """Stream a file in chunks of up to `rows` rows, checking each page as it is read."""
    require_extra("data", "Parquet", "pyarrow")
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            _require_ours(file.schema_arrow)
            names = [name for name in file.schema_arrow.names if not _PANDAS_INDEX.fullmatch(name)]
            if set(SOURCE_COLUMNS) <= set(names):
                names = [name for name in names if name not in SOURCE_COLUMNS]
            elif any(extras):
                raise InputError(
                    "history, features, forecasts and labels need the columns record and play, "
                    "which it lacks; collect it again with the same seed, and keep those columns"
                )
            wanted = [*names, *SOURCE_COLUMNS] if any(extras) else names
            # A record is decoded whole for every batch that has a row of it, so batches are large.
            at_once = min(ROWS_DECODED_AT_ONCE, HISTORY_AT_ONCE // max(1, extras.history))
            for batch in _batches(file, max(rows, at_once), wanted):
                arrays = {name: _to_array(name, batch[name]) for name in names}
                if any(extras):
                    arrays |= _extras_of(batch, extras)
                for start in range(0, len(batch), rows):
                    yield {name: array[start : start + rows] for name, array in arrays.items()}
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _batches(file: Any, rows: int, columns: Sequence[str]) -> Iterator[Any]:
    """Arrow's batches, checked against what the footer says of them.

    Checksums cover only the pages' values. For one wrong bit in a page's header or in the footer,
    Arrow would drop a whole row group or rename a column, and say nothing.
    """
    import pyarrow as pa

    if second_copy := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(second_copy)))
        if schema.names != file.schema_arrow.names:
            raise InputError(DAMAGED)
    rows_read = 0
    # Asked for all the row groups at once, Arrow would keep everything that it has read.
    for group in range(file.num_row_groups):
        for batch in file.iter_batches(rows, row_groups=[group], columns=columns):
            rows_read += len(batch)
            yield batch
    if rows_read != file.metadata.num_rows:
        raise InputError(DAMAGED)


def _extras_of(batch: Any, extras: Extras) -> Arrays:
    """Decode the records of these rows, and pick out each row's own play."""
    encoded = batch["record"].dictionary_encode()
    used, episodes = np.unique(_to_values(encoded.indices, "int64"), return_inverse=True)
    lines = encoded.dictionary.take(used).cast("string").to_pylist()
    plays = _to_values(batch["play"], "int64")

    rows, picked = [], []
    for chunk in decode_lines(enumerate(lines, 1), "its records", ROWS_DECODED_AT_ONCE, extras):
        places = np.searchsorted(chunk["episode"], episodes) + plays
        ends = np.searchsorted(chunk["episode"], episodes, side="right")
        found = np.flatnonzero((plays >= 0) & (places < ends))
        rows.append(found)
        picked.append({name: chunk[name][places[found]] for name in EXTRA_COLUMNS if name in chunk})
    if sum(map(len, rows)) < len(plays):
        raise InputError("the column play has a number that its record does not reach")
    order = np.argsort(np.concatenate(rows))
    return {name: np.concatenate([part[name] for part in picked])[order] for name in picked[0]}


def _require_ours(schema: Any) -> None:
    description = (schema.metadata or {}).get(DESCRIPTION_KEY)
    if description is not None:
        require_version(json.loads(description), VERSION, "data set")
    elif not set(TELLTALE_COLUMNS) <= set(schema.names):
        raise InputError(
            f"not a Lingerstone data set, which has the columns {' and '.join(TELLTALE_COLUMNS)}; "
            f"this has {brief(schema.names)}"
        )
    if len(set(schema.names)) < len(schema.names):
        raise InputError("two of its columns have the same name")


def _to_array(name: str, column: Any) -> np.ndarray:
    """One of our columns in its documented type, or a column of the user's own as it is."""
    import pyarrow as pa

    if name not in VALUE_TYPES:
        return _users_array(column)
    try:
        if name in VECTORS:
            return _to_matrix(column, VALUE_TYPES[name])
        return _to_values(column, VALUE_TYPES[name])
    except (pa.ArrowException, InputError) as error:
        raise InputError(f"the column {name}: {error}") from None


def _users_array(column: Any) -> np.ndarray:
    import pyarrow as pa

    if pa.types.is_fixed_size_list(column.type):
        return _users_array(column.flatten()).reshape(len(column), -1)
    if column.type in (pa.string(), pa.large_string(), pa.string_view()) and not column.null_count:
        return _to_values(column, "string")
    return column.to_numpy(zero_copy_only=False, writable=True)


def _to_matrix(column: Any, value_type: str) -> np.ndarray:
    """`[rows, size]` from a column of lists. pandas writes them as lists of any length."""
    if not hasattr(column, "value_lengths"):
        raise InputError(f"it should hold lists, not {column.type}")
    if column.null_count or len(column.value_lengths().unique()) > 1:
        raise InputError("its rows differ in length, as those of different table sizes do")
    return _to_values(column.flatten(), value_type).reshape(len(column), -1)


def _to_values(column: Any, value_type: str) -> np.ndarray:
    # pandas stores NaN as a missing value, and numpy makes it NaN again.
    if column.null_count and value_type != "float32":
        raise InputError("some of its values are missing")
    column = column.cast(value_type)  # refuses a value that would not fit
    if value_type == "string":
        encoded = column.dictionary_encode()
        return np.array(encoded.dictionary.to_pylist(), str)[encoded.indices.to_numpy()]
    return column.to_numpy(zero_copy_only=False, writable=True)
