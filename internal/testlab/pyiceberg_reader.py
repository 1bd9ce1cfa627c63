"""Answer questions about lake tables with PyIceberg, one JSON request per line.

Values are given as canonical text: floats as their bits in hex, dates and timestamps as days and
microseconds from 1970, binaries in hex, and lists as [<a>,null,<b>].
"""

from __future__ import annotations

import json
import operator
import struct
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg import expressions as where
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import Table

Name = dict[str, str]


def catalog(name: Name) -> SqlCatalog:
    return SqlCatalog("default", uri=f"sqlite:///{name['dest']}/catalog.db", warehouse="file://" + name["dest"])


def load(name: Name) -> Table:
    return catalog(name).load_table((name["namespace"], name["table"]))


def countable(kind: pa.DataType) -> pa.DataType:
    """Python's dates end with year 9999, so times are read as numbers."""
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(countable(kind.value_type))
    if pa.types.is_timestamp(kind):
        return pa.int64()
    return pa.int32() if pa.types.is_date(kind) else kind


def values(column: pa.ChunkedArray) -> list[Any]:
    return list(column.cast(countable(column.type)).to_pylist())


def canonical(value: Any, kind: pa.DataType) -> str | None:
    if value is None:
        return None
    if isinstance(value, list):
        items = (canonical(item, kind.value_type) for item in value)
        return "[" + ",".join("null" if item is None else f"<{item}>" for item in items) + "]"
    if isinstance(value, float):
        return "NaN" if value != value else struct.pack(">f" if kind.bit_width == 32 else ">d", value).hex()
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, bool):
        return str(value).lower()
    return format(value, "f") if pa.types.is_decimal(kind) else str(value)


def scan(name: Name, _: str) -> dict[str, Any]:
    table = load(name)
    columns = [[canonical(value, column.type) for value in values(column)] for column in table.scan().to_arrow().columns]
    return {
        "columns": [
            {"id": field.field_id, "name": field.name, "type": str(field.field_type), "required": field.required}
            for field in table.schema().fields
        ],
        "rows": list(zip(*columns)),
        "snapshots": [{**s.summary.additional_properties, "operation": s.summary.operation.value} for s in table.snapshots()],
    }


def sums(name: Name, column: str) -> list[int]:
    table = load(name)
    scans = (table.scan(snapshot_id=s.snapshot_id, selected_fields=(column,)) for s in table.snapshots())
    return [int(pc.sum(s.to_arrow()[column]).as_py() or 0) for s in scans]


def filters(column: str, cells: list[Any], kind: pa.DataType) -> Iterator[tuple[Any, int]]:
    """Yield filters on a column, each with the number of cells that it must let through."""
    yield where.IsNull(column), cells.count(None)
    if pa.types.is_floating(kind):
        yield where.IsNaN(column), sum(cell != cell for cell in cells)
    ordered = [cell for cell in cells if cell is not None and cell == cell]
    comparisons: list[tuple[Any, Any]] = [(where.EqualTo, operator.eq)]
    if not pa.types.is_boolean(kind):
        comparisons += [(where.GreaterThanOrEqual, operator.ge), (where.LessThanOrEqual, operator.le)]
    for value in set(ordered):
        # PyIceberg cannot write these as literals.
        if pa.types.is_floating(kind) and abs(value) == float("inf"):
            continue
        if pa.types.is_date(kind) and not -719162 <= value <= 2932896:
            continue
        if pa.types.is_timestamp(kind) and not -719162 <= value // 86400_000_000 <= 2932896:
            continue
        for expression, holds in comparisons:
            yield expression(column, value), sum(holds(cell, value) for cell in ordered)


def audit_filters(name: Name, _: str) -> dict[str, Any]:
    table = load(name)
    whole, files = table.scan().to_arrow(), len(list(table.scan().plan_files()))
    count, pruned, wrong = 0, 0, []
    for column, cells in zip(whole.column_names, whole.columns):
        if pa.types.is_nested(cells.type):
            continue
        for expression, expected in filters(column, values(cells), cells.type):
            filtered = table.scan(row_filter=expression, selected_fields=(column,))
            count, pruned = count + 1, pruned + (len(list(filtered.plan_files())) < files)
            if (found := filtered.to_arrow().num_rows) != expected:
                wrong.append(f"{expression!r:.200} gave {found} rows, not {expected}")
    return {"filters": count, "pruned": pruned, "wrong": wrong}


def as_number(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return pc.add(pc.multiply(pc.binary_length(column), 100), pc.add(pc.find_substring(column, "1"), 1))
    if pa.types.is_decimal(kind) or pa.types.is_floating(kind):
        return pc.floor(pc.add(pc.multiply(column.cast(pa.float64()), 100), 0.25))
    if pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp("us", kind.tz))
    return column.cast(countable(kind))


def checksums(name: Name, key: str) -> dict[str, int]:
    rows = load(name).scan().to_arrow() if name["table"] else pq.read_table(name["dest"])
    weights = pc.add(pc.bit_wise_and(rows[key].cast(pa.int64()), 1023), 1)
    result = {"*": rows.num_rows}
    for column, cells in zip(rows.column_names, rows.columns):
        numbers = pc.bit_wise_and(as_number(cells).cast(pa.int64()), (1 << 24) - 1)
        result[column] = pc.sum(pc.multiply(numbers, weights)).as_py() or 0
    return result


def tamper(name: Name, how: str) -> None:
    if how == "create":
        catalog(name).create_namespace_if_not_exists(name["namespace"])
        rows = pa.table({"theirs": [1]})
        catalog(name).create_table((name["namespace"], name["table"]), rows.schema).append(rows)
    elif how == "append":
        table = load(name)
        table.append(table.scan(limit=1).to_arrow().cast(table.schema().as_arrow()))
    else:
        table = load(name)
        table.manage_snapshots().rollback_to_snapshot(table.snapshots()[0].snapshot_id).commit()


FUNCTIONS: dict[str, Callable[[Name, str], Any]] = {f.__name__: f for f in (scan, sums, audit_filters, checksums, tamper)}

for line in sys.stdin:
    function, table_name, argument = json.loads(line)
    try:
        reply = {"result": FUNCTIONS[function](table_name, argument)}
    except Exception as error:  # noqa: BLE001 - the caller reports it
        reply = {"error": repr(error)}
    print(json.dumps(reply), flush=True)
