"""Collectives under MPI. One job runs all the checks, and a sum after each."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.parallel import mpiexec

RANKS = 3


@pytest.fixture(scope="module")
def job():
    return mpiexec(RANKS, "-m", "mpi4py", Path(__file__).with_name("mpi_ranks.py"))


@pytest.mark.parametrize(
    "check", ["results", "different_shapes", "failed_assertion", "failure_halfway", "timeout", "cancellation"]
)
def test_par_26_to_par_33_hold_on_every_rank(job, check):
    assert job.stdout.count(check) == RANKS, job.stderr


def test_a_rank_that_exits_releases_the_others(job):
    assert (job.stdout.count("departure"), job.returncode, job.stderr) == (RANKS - 1, 0, "")


def test_importing_loads_neither_mpi_nor_grpc():
    program = "import sys, tensorlet; assert not {'grpc', 'mpi4py'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
