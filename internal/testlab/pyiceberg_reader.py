"""Answer questions about lake tables with PyIceberg, and about plain Parquet with DuckDB, one JSON request per line.

Values are given as canonical text: floats as their bits in hex, dates and timestamps as days and
microseconds from 1970, binaries in hex, and lists as [<a>,null,<b>].
"""

from __future__ import annotations

import io
import json
import operator
import struct
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import fsspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.fs as pafs
import pyarrow.parquet as pq
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg import expressions as where
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.io.pyarrow import PyArrowFileIO, pyarrow_to_schema
from pyiceberg.table import Table

Name = dict[str, Any]


class Hadoop(fsspec.AbstractFileSystem):  # type: ignore[misc]
    """HDFS as Hadoop's own client sees it, through the lab's gateway."""

    def __init__(self, gateway: str) -> None:
        super().__init__()
        self.gateway = gateway

    def fetch(self, path: str) -> bytes:
        try:
            with urllib.request.urlopen(self.gateway + urllib.parse.quote(path)) as reply:
                return bytes(reply.read())
        except urllib.error.HTTPError as error:
            raise FileNotFoundError(path) from error

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "type": "file", "size": len(self.fetch(path))}

    def _open(self, path: str, **_: Any) -> io.BytesIO:
        return io.BytesIO(self.fetch(path))


class Files(PyArrowFileIO):  # type: ignore[misc]
    def _initialize_fs(self, scheme: str, netloc: str | None = None) -> pafs.FileSystem:
        if scheme == "hdfs":
            return pafs.PyFileSystem(pafs.FSSpecHandler(Hadoop(self.properties["lab.hdfs"])))
        return super()._initialize_fs(scheme, netloc)

    @staticmethod
    def parse_location(location: str, properties: Any = None) -> tuple[str, str, str]:
        if location.startswith("abfs://"):  # PyArrow wants the container, and not the host, to start the path
            url = urllib.parse.urlparse(location)
            return "abfs", url.netloc, f"{url.username}{url.path}"
        scheme, netloc, path = PyArrowFileIO.parse_location(location)
        return scheme, netloc, path


def properties(name: Name) -> dict[str, str]:
    local = {"type": "sql", "uri": f"sqlite:///{name['dest']}/catalog.db", "warehouse": "file://" + name["dest"]}
    given = name["properties"] or {}
    return {**({} if "type" in given else local), **given, "py-io-impl": "__main__.Files"}


def catalog(name: Name) -> Catalog:
    return load_catalog("default", **properties(name))


def load(name: Name) -> Table:
    opened = catalog(name)
    try:
        return opened.load_table((name["namespace"], name["table"]))
    finally:
        opened.close()


def locate(name: Name, location: str) -> tuple[pafs.FileSystem, str]:
    scheme, netloc, path = Files.parse_location(location)
    return Files(properties(name)).fs_by_scheme(scheme, netloc), path


def make_dir(name: Name, location: str) -> None:
    files, path = locate(name, location)
    files.create_dir(path)


def list_dir(name: Name, location: str) -> list[str]:
    files, path = locate(name, location)
    if location.startswith("hdfs:"):
        return files.handler.fs.fetch(path).decode().split()  # type: ignore[no-any-return]
    return [info.base_name for info in files.get_file_info(pafs.FileSelector(path)) if info.is_file]


def read_plain(name: Name) -> tuple[pa.Table, pa.Schema]:
    """Return the rows of a directory's files as DuckDB reads them, and the first file's schema."""
    location = f"{name['dest']}/{name['namespace']}/{name['table']}"
    with tempfile.TemporaryDirectory() as copies, duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        if "://" in location:
            files, path = locate(name, location)
            for file in list_dir(name, location):
                Path(copies, file).write_bytes(files.open_input_file(f"{path}/{file}").read())
            location = copies
        db.execute("SET enable_progress_bar = false")  # it would be printed among the replies
        rows = db.execute("SELECT * FROM read_parquet(?)", [location + "/*.parquet"]).to_arrow_table()
        return rows, pq.read_schema(next(Path(location).glob("*.parquet")))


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


def scan(name: Name, snapshot: str) -> dict[str, Any]:
    result: dict[str, Any] = {}
    if name["plain"]:
        rows, written = read_plain(name)
        schema = pyarrow_to_schema(written)
    else:
        table = load(name)
        rows, schema = table.scan(snapshot_id=int(snapshot) if snapshot else None).to_arrow(), table.schema()
        result["snapshots"] = [
            {**s.summary.additional_properties, "operation": s.summary.operation.value, "id": str(s.snapshot_id)} for s in table.snapshots()
        ]
        result.update(properties=table.properties, version=table.format_version, location=table.location())
    result["columns"] = [{"id": f.field_id, "name": f.name, "type": str(f.field_type), "required": f.required} for f in schema.fields]
    result["rows"] = list(zip(*([canonical(value, column.type) for value in values(column)] for column in rows.columns)))
    return result


def time_scan(name: Name, _: str) -> float:
    started = time.perf_counter()
    load(name).scan().to_arrow()
    return time.perf_counter() - started


def held_files(name: Name, _: str) -> list[str]:
    """Return the names of all files that the table's metadata leads to."""
    table = load(name)
    held = {table.metadata_location, *(entry.metadata_file for entry in table.metadata.metadata_log)}
    manifests = {m.manifest_path: m for s in table.snapshots() for m in s.manifests(table.io)}
    held.update(manifests, (s.manifest_list for s in table.snapshots()))
    held.update(entry.data_file.file_path for m in manifests.values() for entry in m.fetch_manifest_entry(table.io))
    return sorted(path.rsplit("/", 1)[1] for path in held)


def misplaced(name: Name, _: str) -> dict[str, int]:
    """Count the partitions, and the values that PyIceberg's transforms put in another than their file's."""
    table = load(name)
    partitions, wrong = set(), 0
    for task in table.scan().plan_files():
        rows = pq.read_table(table.io.new_input(task.file.file_path).open())
        partitions.add(repr(task.file.partition))
        for i, field in enumerate(table.spec().fields):
            source = table.schema().find_field(field.source_id)
            transform = field.transform.transform(source.field_type)
            wrong += sum(transform(value) != task.file.partition[i] for value in values(rows[source.name]))
    return {"partitions": len(partitions), "wrong": wrong}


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
    if name["plain"]:
        rows = read_plain(name)[0]
    else:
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
    elif how == "pin":
        table = load(name)
        head = table.current_snapshot().snapshot_id
        table.manage_snapshots().create_tag(head, "tag").create_branch(table.snapshots()[0].snapshot_id, "branch").commit()
    elif how == "drop":
        catalog(name).drop_table((name["namespace"], name["table"]))
    else:
        table = load(name)
        table.manage_snapshots().rollback_to_snapshot(table.snapshots()[0].snapshot_id).commit()


def sign_v4(_: Name, described: str) -> str:
    method, url, headers, body, service, key, secret = json.loads(described)
    address, query = url.partition("?")[::2]
    request = AWSRequest(method, address, headers, body.encode(), dict(urllib.parse.parse_qsl(query)))
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(key, secret), service, "us-east-1")
    return str(signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request))


FUNCTIONS: dict[str, Callable[[Name, str], Any]] = {
    f.__name__: f for f in (scan, time_scan, held_files, misplaced, sums, audit_filters, checksums, tamper, make_dir, list_dir, sign_v4)
}

for line in sys.stdin:
    function, table_name, argument = json.loads(line)
    try:
        reply = {"result": FUNCTIONS[function](table_name, argument)}
    except Exception as error:  # noqa: BLE001 - the caller reports it
        reply = {"error": repr(error)}
    print(json.dumps(reply), flush=True)
