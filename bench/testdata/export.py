"""Exports the query in its argument with pymssql and pyarrow, and prints what that cost."""

import json
import os
import re
import sys
import time
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pymssql

DECIMAL, TIMESTAMP = pa.decimal128(18, 4), pa.timestamp("us")
WIDE = [pa.int32(), pa.int16(), DECIMAL, pa.float64(), pa.bool_(), TIMESTAMP, pa.date32(), pa.string(), pa.string(), pa.int64()]

# The types of each table's columns, and the rows of one row group.
TABLES = {
    "mixed": ([pa.int64(), TIMESTAMP, pa.int32(), pa.int16(), DECIMAL, pa.float64(), pa.bool_(), pa.string(), pa.string(), pa.string()], 100_000),
    "wide": ([pa.int64()] + (WIDE * 20)[:199], 5000),
    "text": ([pa.int64(), pa.string()], 200),
}


def export(trial, query, path):
    types, batch_rows = TABLES[trial["table"]]
    dsn = urlsplit(trial["dsn"])
    connection = pymssql.connect(
        server=dsn.hostname, port=dsn.port, user=dsn.username, password=unquote(dsn.password),
        database=parse_qs(dsn.query)["database"][0], autocommit=True, conn_properties="",
    )
    cursor = connection.cursor()
    cursor.execute(query)
    schema = pa.schema(zip((column[0] for column in cursor.description), types))
    count = 0
    with open(path, "wb") as file:
        with pq.ParquetWriter(file, schema, compression="snappy") as writer:
            while rows := cursor.fetchmany(batch_rows):
                columns = dict(zip(schema.names, zip(*rows)))
                if "TraceId" in columns:
                    columns["TraceId"] = [guid and str(guid) for guid in columns["TraceId"]]
                writer.write_table(pa.table(columns, schema))
                count += len(rows)
        file.flush()
        os.fsync(file)
    return count


def peak_mb():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def main():
    trial = json.loads(os.environ["SLUICE_BENCH_TRIAL"])
    path = Path(trial["lake"], "0.parquet")
    # The proxy reads plain TDS, and pymssql's own encryption="off" still encrypts the login.
    settings = Path(trial["lake"], "freetds.conf")
    settings.write_text("[global]\nencryption = off\n")
    os.environ["FREETDSCONF"] = str(settings)
    pa.array([0])  # pyarrow imports more on first use
    idle, used, began = peak_mb(), time.process_time(), time.monotonic()
    rows = export(trial, sys.argv[1], path)
    print(json.dumps({
        "rows": rows, "parquet_bytes": path.stat().st_size, "seconds": time.monotonic() - began,
        "cpu_seconds": time.process_time() - used, "idle_mb": idle, "peak_mb": peak_mb(),
    }))


main()
