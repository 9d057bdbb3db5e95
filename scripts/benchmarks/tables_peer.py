"""What `tsrun batch MODEL ROWS --keep id -o OUT` does, with pyarrow and ONNX Runtime."""

import sys

import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq

BATCH_ROWS = 65536


def main() -> None:
    model, rows, output, threads = sys.argv[1:]
    pa.set_cpu_count(int(threads))
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = int(threads)
    settings.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, settings)
    writer = None
    for batch in pq.ParquetFile(rows, pre_buffer=False).iter_batches(BATCH_ROWS):
        features = batch.drop_columns(["id"]).to_tensor().to_numpy()
        labels, scores = session.run(None, {"X": features})
        lists = pa.FixedSizeListArray.from_arrays(scores.ravel(), scores.shape[1])
        result = pa.record_batch([batch["id"], labels, lists], ["id", "label", "probabilities"])
        writer = writer or pq.ParquetWriter(output, result.schema)
        writer.write_batch(result)
    if writer:
        writer.close()


if __name__ == "__main__":
    main()
