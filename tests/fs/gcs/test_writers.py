import random

import pytest

from tensorlet import errors, fs
from tests.support.fake_gcs import LOST

PATH = "gs://bucket/d/f"


@pytest.fixture(params=["whole", "compose"])
def mode(request, fake_gcs, monkeypatch):
    monkeypatch.setenv("GCS_APPEND_MODE", request.param)
    return request.param


def test_fil_34_only_changes_are_uploaded_and_only_on_flush(fake_gcs, mode):
    with fs.open_writer(PATH) as writer:
        writer.write(b"x")
        assert not fake_gcs.calls
        writer.flush()
        writer.sync()
    assert len(fake_gcs.calls) == 1
    fs.open_writer(PATH, append=True).close()
    fs.open_writer("gs://bucket/new", append=True).close()
    assert len(fake_gcs.seen("upload")) == 2
    assert fake_gcs.contents() == {"d/f": b"x", "new": b""}


def test_fil_35_fil_36_appending_sends_all_or_only_the_new_bytes(fake_gcs, mode):
    fake_gcs.put("d/f", b"old")
    with fs.open_writer(PATH, append=True) as writer:
        writer.write(b"1")
        writer.flush()
        writer.write(b"2")
        assert writer.tell() == 5
    sent = [call.body for call in fake_gcs.seen("upload")]
    assert (sent, len(fake_gcs.seen("read"))) == {"whole": ([b"old1", b"old12"], 1), "compose": ([b"1", b"2"], 0)}[mode]
    assert fake_gcs.contents() == {"d/f": b"old12"}


@pytest.mark.parametrize("old", [b"", b"old"])
@pytest.mark.parametrize("faults", [[400], [LOST, 400], [503] * 8], ids=["refused", "answer lost", "down"])
def test_fil_37_a_failed_close_is_retried_without_losing_or_doubling_bytes(fake_gcs, mode, faults, old):
    fake_gcs.put("d/f", old)
    writer = fs.open_writer(PATH, append=True)
    writer.write(b"1")
    fake_gcs.fail("compose" if mode == "compose" and old else "upload", *faults)
    with pytest.raises(errors.OpError, match=PATH):
        writer.close()
    assert list(fake_gcs.contents()) == ["d/f"]
    writer.write(b"2")
    writer.close()
    assert fake_gcs.contents() == {"d/f": old + b"12"}
    with pytest.raises(errors.FailedPreconditionError):
        writer.write(b"3")


@pytest.mark.parametrize("mode", ["compose"], indirect=True)
def test_fil_37_compose_tells_a_lost_answer_from_another_writer(fake_gcs, mode):
    fake_gcs.put("d/f", b"old")
    with fs.open_writer(PATH, append=True) as writer:
        fake_gcs.fail("compose", LOST, None, lambda: fake_gcs.put("d/f", b"old1X"))
        writer.write(b"1")
        writer.flush()
        writer.write(b"2")
        with pytest.raises(errors.AbortedError):
            writer.flush()
    assert fake_gcs.contents() == {"d/f": b"old1X2"}


def test_a_large_upload_resumes_after_faults(fake_gcs, monkeypatch):
    monkeypatch.setattr("tensorlet.fs.gcs.store._UPLOAD_CHUNK_BYTES", 4 << 20)
    data = random.Random(0).randbytes(9 << 20)
    fake_gcs.fail("chunk", 503, None, LOST, 429)
    fs.write_bytes(PATH, data)
    assert fake_gcs.contents() == {"d/f": data}
    assert len(fake_gcs.seen("begin")) == 1


def test_an_error_while_writing_leaves_the_old_object(fake_gcs):
    fake_gcs.put("d/f", b"old")
    with pytest.raises(KeyError), fs.open_writer(PATH) as writer:  # noqa: PT012
        writer.write(b"half")
        raise KeyError
    assert fake_gcs.contents() == {"d/f": b"old"}
