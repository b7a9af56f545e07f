import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorlet as tl
from tensorlet.compiler import pipeline, plan_cache
from tensorlet.core import limits
from tensorlet.formats.checkpoint import write_checkpoint
from tests.support.cases import ModelCase
from tests.support.shared import shared


class Cache:
    def __init__(self, folder):
        self.folder = folder
        self.compilations = 0

    @property
    def entries(self):
        return sorted((self.folder / "plans").glob("*"))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Keeps every plan, however quickly it was made, and counts the runs of the passes."""
    cache, specialize = Cache(tmp_path / "cache"), pipeline.specialize

    def counted(function, *arguments):
        # The body of a loop that runs in NumPy is compiled by itself, from what the passes made of it.
        cache.compilations += any(node.facts is None for node in function.body.nodes if node.op != "Const")
        return specialize(function, *arguments)

    monkeypatch.setenv("TENSORLET_CACHE_DIR", str(cache.folder))
    monkeypatch.setattr(plan_cache, "LEAST_SECONDS", 0)
    monkeypatch.setattr(plan_cache, "LEAST_GAIN", 0)
    monkeypatch.setattr(pipeline, "specialize", counted)
    return cache


def case(name="mlnet_mnist_conv"):
    return ModelCase(shared("models", name))


@pytest.mark.parametrize(
    "name",
    ["basic_pitch", "dtln_denoiser", "guesslang", "kws_lstm", "tfx_taxi_estimator", "phasenet_seismic", "mtcnn_faces"],
)
def test_a_second_load_skips_the_passes_and_gives_the_same_outputs(cache, name):
    case(name).run()
    before = cache.compilations
    case(name).run()
    assert (before, cache.compilations) == (1, 1)


def test_other_weights_in_the_same_graph_get_their_own_entry(cache, tmp_path):
    original = case()
    changed = ModelCase(shutil.copytree(original.folder, tmp_path / "changed", copy_function=shutil.copyfile))
    prefix = changed.path / "variables" / "variables"
    write_checkpoint(str(prefix), {name: np.zeros_like(a) for name, a in tl.read_checkpoint(prefix).items()})
    original.run()
    with pytest.raises(AssertionError):
        changed.run()
    assert len(cache.entries) == 2


def test_a_plan_from_the_cache_follows_later_assignments(cache):
    case().run()
    model = case().load()
    run = case().function(model)
    case().check(run(case().inputs))
    for variable in model.trainable_variables:
        variable.assign(tl.zeros_like(variable))
    with pytest.raises(AssertionError):
        case().check(run(case().inputs))


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_entry_is_rebuilt(cache, seed):
    case("kws_ds_cnn").run()
    (entry,), chance = cache.entries, random.Random(seed)
    whole = entry.read_bytes()
    at = chance.randrange(chance.choice([12, 2000, len(whole)]))
    entry.unlink()
    entry.write_bytes(whole[:at] if seed % 2 else whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    for _ in range(2):
        case("kws_ds_cnn").run()
    assert cache.compilations == 2


def test_the_least_recently_used_entries_make_room(cache, monkeypatch):
    case("kws_ds_cnn").run()
    (first,) = cache.entries
    monkeypatch.setattr(limits.CACHE_BYTES, "value", first.stat().st_size + 100)
    case("espcn_x3").run()
    assert len(cache.entries) == 1
    assert first not in cache.entries


def test_making_room_spares_files_that_are_not_entries(cache, monkeypatch):
    notes = cache.folder / "plans" / "holiday.txt"
    draft = notes.with_name(f"{'0' * 32}-{'0' * 32}.a1b2_c.tmp")
    notes.parent.mkdir(parents=True)
    for path in (notes, draft):
        path.write_bytes(bytes(1 << 20))
    monkeypatch.setattr(limits.CACHE_BYTES, "value", 1 << 20)
    case("espcn_x3").run()
    assert notes.exists()
    assert not draft.exists()


def test_an_entry_under_the_name_of_another_is_not_used(cache):
    for name in ("kws_ds_cnn", "espcn_x3"):
        case(name).run()
    first, second = cache.entries
    spare = first.rename(cache.folder / "spare")
    second.rename(first)
    spare.rename(second)
    for name in ("kws_ds_cnn", "espcn_x3"):
        case(name).run()
    assert cache.compilations == 4


def test_a_folder_that_cannot_be_looked_at_does_no_harm(cache, monkeypatch):
    # Unlike the permissions of another user's home, a name that is too long also stops root.
    monkeypatch.setenv("TENSORLET_CACHE_DIR", str(cache.folder.with_name("x" * 300)))
    case().run()


def test_loads_side_by_side_share_the_folder(cache):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: case("kws_ds_cnn").run(), range(8)))
    assert len(cache.entries) == 1


def test_a_folder_that_cannot_be_written_does_no_harm(cache):
    cache.folder.write_text("a file where the folder should be")
    case().run()


def test_an_empty_setting_turns_the_cache_off(cache, monkeypatch):
    monkeypatch.setenv("TENSORLET_CACHE_DIR", "")
    case().run()
    case().run()
    assert cache.compilations == 2
