"""Arrays to and from Parquet. A row's vector, such as its observation, is a list of fixed size."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lingerstone.envs.records.arrays import Arrays
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, require_extra
from lingerstone.helpers.validation import require_version

VERSION, ABOUT = 1, b"lingerstone"


def is_parquet(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                return file.read(4) == b"PAR1"
    return False


@contextlib.contextmanager
def parquet_writer(path: Path, about: dict[str, Any]) -> Iterator[Callable[[Arrays], None]]:
    require_extra("data", "Parquet", "pyarrow")
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(array: np.ndarray) -> Any:
        if array.ndim == 1:
            return pa.array(array)
        return pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1])

    def write(arrays: Arrays) -> None:
        columns = {name: column(array) for name, array in arrays.items()}
        table = pa.table(columns, metadata={ABOUT: json.dumps({**about, "version": VERSION})})
        if not writers:
            writers.append(
                stack.enter_context(pq.ParquetWriter(file, table.schema, compression="zstd"))
            )
        writers[0].write_table(table)

    writers: list[Any] = []
    with files.create(path) as file, contextlib.ExitStack() as stack:
        yield write


def read_parquet(path: Path, rows: int) -> Iterator[Arrays]:
    require_extra("data", "Parquet", "pyarrow")
    import pyarrow as pa
    import pyarrow.parquet as pq

    def array(column: Any) -> np.ndarray:
        if pa.types.is_fixed_size_list(column.type):
            return array(column.flatten()).reshape(len(column), -1)
        return column.to_numpy(zero_copy_only=False, writable=True)

    try:
        with pq.ParquetFile(path) as file:
            about = json.loads((file.schema_arrow.metadata or {}).get(ABOUT, "{}"))
            require_version(about, VERSION, "data set")
            for group in range(file.num_row_groups):  # all at once, Arrow keeps what it has read
                for batch in file.iter_batches(rows, [group]):
                    yield {name: array(batch[name]) for name in batch.schema.names}
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
