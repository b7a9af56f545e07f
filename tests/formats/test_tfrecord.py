import gzip
import random

import pytest

from tensorlet.core import errors
from tensorlet.formats import tfrecord
from tests.support.oracle import tf

COMPRESSIONS = ["", "GZIP", "ZLIB"]
RECORDS = [random.Random(size).randbytes(size) for size in (0, 1, 70, 300_000, 0, 5)] + [bytes(900_000), b"last"]


def write(path, records, compression=""):
    with tfrecord.RecordWriter(path, compression) as writer:
        for record in records:
            writer.write(record)
    return path


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_each_side_reads_what_the_other_writes(tmp_path, compression):
    with tf.io.TFRecordWriter(str(tmp_path / "theirs"), compression) as writer:
        for record in RECORDS:
            writer.write(record)
    assert list(tfrecord.read_records(tmp_path / "theirs", compression)) == RECORDS
    ours = write(tmp_path / "ours", RECORDS, compression)
    assert list(tf.data.TFRecordDataset(str(ours), compression).as_numpy_iterator()) == RECORDS


@pytest.mark.parametrize("size", [1, 5, 12, 17, 100])
def test_chunks_may_end_anywhere(size):
    records = [b"", b"a", b"b" * 50, b""]
    data = b"".join(map(tfrecord.framed, records))
    assert list(tfrecord.split_records([data[i : i + size] for i in range(0, len(data), size)], "f")) == records


def test_any_damage_is_data_loss_at_the_records_offset():
    first, second = tfrecord.framed(b"good"), tfrecord.framed(b"bad")
    flipped = [second[:i] + bytes([second[i] ^ 4]) + second[i + 1 :] for i in range(len(second))]
    for damaged in [*flipped, *(second[:i] for i in range(1, len(second)))]:
        records = tfrecord.split_records([first + damaged], "f")
        assert next(records) == b"good"
        with pytest.raises(errors.DataLossError, match=f"record at offset {len(first)}$"):
            next(records)


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_a_compressed_file_that_is_cut_or_misnamed_is_data_loss(tmp_path, compression):
    path = write(tmp_path / "f", RECORDS, compression)
    with pytest.raises(errors.DataLossError, match=f"looks compressed with {compression}"):
        list(tfrecord.read_records(path))
    path.write_bytes(path.read_bytes()[:-2])
    with pytest.raises(errors.DataLossError, match="cut short at offset"):
        list(tfrecord.read_records(path, compression))
    with pytest.raises(errors.DataLossError, match=f"not a whole {compression} stream"):
        list(tfrecord.read_records(write(path, RECORDS), compression))


def test_gzip_files_that_were_joined_read_as_one(tmp_path):
    (tmp_path / "f").write_bytes(b"".join(gzip.compress(tfrecord.framed(record)) for record in RECORDS))
    assert list(tfrecord.read_records(tmp_path / "f", "GZIP")) == RECORDS


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_writer_flushes_and_loses_nothing_when_dropped(tmp_path, compression):
    writer = tfrecord.RecordWriter(tmp_path / "f", compression)
    writer.write(b"a")
    writer.flush()
    assert next(tfrecord.read_records(tmp_path / "f", compression)) == b"a"
    writer.write(b"b")
    del writer
    assert list(tfrecord.read_records(tmp_path / "f", compression)) == [b"a", b"b"]


def test_a_closed_writer_and_an_unknown_compression_are_refused(tmp_path):
    with tfrecord.RecordWriter(tmp_path / "f") as writer:
        pass
    with pytest.raises(errors.FailedPreconditionError, match="closed"):
        writer.write(b"")
    with pytest.raises(errors.InvalidArgumentError, match="'GZIP', 'ZLIB', 'SNAPPY', not 'zip'"):
        tfrecord.RecordWriter(tmp_path / "g", "zip")
    assert not (tmp_path / "g").exists()
