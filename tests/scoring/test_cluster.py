"""`--dask` on a real cluster of two processes on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import dask
import distributed
import pyarrow as pa
import pytest
from pyarrow import parquet

import tensorlet as tl
from tensorlet.model import pickling
from tests.scoring.support import as_csv, case_of, write

FILES, COPIES = 5, 50


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    folder = str(tmp_path_factory.mktemp("dask"))
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=folder, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def spread(cli, client, penguins):
    def run(*options):
        return cli.invoke("predict", penguins.model, "in", "-o", "out", "--dask", client.scheduler.address, *options)

    return run


def write_inputs(penguins):
    """Each row has a number of its own."""
    Path("in").mkdir()
    rows = penguins.rows * COPIES
    for file in range(FILES):
        numbered = [row | {"id": file * len(rows) + number} for number, row in enumerate(rows)]
        parquet.write_table(pa.Table.from_pylist(numbered), f"in/{file}.parquet")


def check_every_row_is_there_once(penguins):
    table = parquet.read_table("out").sort_by("id")
    assert table["id"].to_pylist() == list(range(FILES * COPIES * len(penguins.rows)))
    penguins.check(table["output_0"].to_pylist(), list(range(len(penguins.rows))) * FILES * COPIES)
    assert len(os.listdir("out")) == FILES


def parts():
    return {entry.name: (entry.inode(), entry.stat().st_mtime_ns) for entry in os.scandir("out")}


def test_a_rerun_writes_only_what_is_missing_or_out_of_date(spread, penguins):
    write_inputs(penguins)
    assert spread("-k", "id").exit_code == 0
    before = parts()
    lost, changed, *kept = sorted(before)
    os.remove(f"out/{lost}")
    os.utime("in/1.parquet", (1e9, 1e9))
    assert "3 of 5 parts had been written before" in spread("-k", "id").stderr
    assert [name for name, stamp in sorted(before.items()) if parts().get(name) == stamp] == kept
    assert changed not in parts()
    check_every_row_is_there_once(penguins)
    assert spread("--top-k", "1").exit_code == 0
    assert (len(parts()), parquet.read_table("out").column_names) == (FILES, ["file", "label_1", "score_1"])


def test_a_bad_file_fails_the_run_and_spares_the_other_parts(spread, penguins):
    write("in/good.csv", as_csv(penguins.rows))
    write("in/bad.csv", as_csv([penguins.rows[0] | {"body_mass_g": "heavy"}, *penguins.rows]))
    result = spread("--to", "csv")
    assert result.exit_code == 1
    assert "bad.csv', line 2, column 'body_mass_g': 'heavy' is not a number" in result.stderr
    assert [name.partition("-")[0] for name in parts()] == ["good"]
    result = spread("--to", "csv", "--skip-errors")
    assert (result.exit_code, result.stderr.count("Skipped "), len(parts())) == (0, 1, 2)


def test_old_parts_outlive_a_run_that_finds_no_scheduler(cli, spread, penguins):
    write("in/t.csv", as_csv(penguins.rows))
    assert spread().exit_code == 0
    before = parts()
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        options = ["--top-k", 1, "--dask", f"127.0.0.1:{deaf.getsockname()[1]}"]
        assert "no Dask scheduler answers" in cli.error("predict", penguins.model, "in", "-o", "out", *options)
    assert parts() == before


def test_a_workers_warning_reaches_the_user(spread, penguins):
    write("in/t.csv", as_csv([*penguins.rows, penguins.rows[0] | {"id": "Total"}]))
    assert "looks like a total" in spread().stderr


def test_a_worker_that_is_killed_midway_loses_and_doubles_no_row(spread, client, penguins, tmp_path):
    write_inputs(penguins)

    def die_while_writing_a_second_part(marker):
        from tensorlet.scoring import job

        score, calls = job.Run._score, []

        def fatal(*arguments):
            for table in score(*arguments):
                calls.append(table)
                if len(calls) == 5 and not os.path.exists(marker):  # A part is three batches.
                    Path(marker).write_text(" ".join(os.listdir(Path(marker).with_name("out"))))
                    os.kill(os.getpid(), signal.SIGKILL)
                yield table

        job.Run._score = fatal

    client.run(die_while_writing_a_second_part, str(marker := tmp_path / "killed"))
    result = spread("-k", "id", "--batch-size", "100")
    assert result.exit_code == 0, result.stderr
    assert ".tmp" in marker.read_text()
    assert ".parquet" in marker.read_text()
    check_every_row_is_there_once(penguins)


def test_a_fingerprint_is_the_same_in_another_process_and_covers_vocabularies(tmp_path):
    def fingerprint(path):
        return pickling.fingerprint(tl.load(path).signatures["predict"].bound_call.placement).hex()

    original = case_of("tfx_taxi_estimator").path
    code = "import sys, tensorlet as tl; from tensorlet.model import pickling as p; "
    code += "print(p.fingerprint(tl.load(sys.argv[1]).signatures['predict'].bound_call.placement).hex())"
    assert subprocess.check_output([sys.executable, "-c", code, original], text=True).strip() == fingerprint(original)
    changed = shutil.copytree(original, tmp_path / "model", copy_function=shutil.copyfile)
    vocabulary = min((changed / "assets").iterdir())
    vocabulary.write_text("".join(reversed(vocabulary.read_text().splitlines(keepends=True))))
    assert fingerprint(changed) != fingerprint(original)
