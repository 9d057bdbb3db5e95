"""Writes the Parquet files beside it, as other programs would. Needs: duckdb pandas pyarrow"""

import datetime
import decimal
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
CODECS = ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]


def main() -> None:
    pq.write_table(
        pa.table({codec: [i + 0.5, None, i * 10.0] for i, codec in enumerate(CODECS)}),
        HERE / "codecs.parquet",
        compression={codec: codec for codec in CODECS},
        row_group_size=2,
        write_page_checksum=True,
        write_statistics=False,
        store_schema=False,
    )
    kinds = {
        "count": pd.array([7, None, 2**60 + 1], "Int64"),
        "plan": pd.Categorical(["pro", None, "東京"]),
        "price": [decimal.Decimal("1.10"), decimal.Decimal("-2.50"), None],
        "day": [datetime.date(2020, 2, 29), None, datetime.date(1999, 1, 1)],
        "paid": [True, False, True],
        "typed": ["1.5", " NA", "soon"],
        "huge": [1e300, float("inf"), 1.0],
    }
    index = pd.Index([30, 10, 25], name="customer")
    pd.DataFrame(kinds, index).to_parquet(HERE / "kinds.parquet", write_statistics=False)
    shuffled = pd.DataFrame({"a": [1.0, 2, 3], "b": [4, 5, 6]}, [2, 0, 5])
    shuffled.to_parquet(HERE / "shuffled.parquet", write_statistics=False)
    ranged = pd.DataFrame(
        {"kind": pd.Categorical(["0"] * 140)}, pd.RangeIndex(100, -180, -2, name="id")
    )
    schema = pa.Schema.from_pandas(ranged)
    with pq.ParquetWriter(HERE / "ranged.parquet", schema, write_statistics=False) as writer:
        for first in 0, 70:
            kind = pd.Categorical([str(first + i) for i in range(70)])
            writer.write_table(pa.table([kind], schema=schema))
    duckdb.sql("""
        from (values
            ([1, 2, 3, 4], [[1, 2], [3, 4]], {'a': 1.5::double, 'b': 'x"'}, map {'k': 2}),
            ([5, null], [[1], [2, 3]], null, map {'j': 1, 'k': 3}),
            (null, [], {'a': 'nan'::double, 'b': null}, null)
        ) rows(flat, grid, parts, counts)
    """).to_parquet(str(HERE / "nested.parquet"))


if __name__ == "__main__":
    main()
