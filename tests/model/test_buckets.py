"""Real models through gs://."""

import shutil

import numpy as np
import pytest

import tensorlet as tl
from tensorlet import errors, fs, proto
from tests.support.cases import ModelCase
from tests.support.fake_gcs import CUT
from tests.support.shared import shared


def uploaded(name, path):
    """The case, with its model's files under a remote path."""
    case = ModelCase(shared("models", name))
    for file in filter(lambda file: file.is_file(), case.folder.rglob("*")):
        fs.copy(file, f"{path}/{file.relative_to(case.folder)}")
    case.path = f"{path}/{case.spec['model']}"
    return case


def check(case, model):
    case.check(case.function(model)(case.inputs))


@pytest.mark.parametrize("name", ["tfx_taxi_estimator", "fsrcnn_x3_checkpoint", "espcn_x3"])
def test_a_real_model_is_loaded_run_saved_and_loaded_again(gcs_emulator, name):
    case = uploaded(name, f"{gcs_emulator}/les modèles")
    model = tl.load(case.path)
    check(case, model)
    model.save(f"{gcs_emulator}/served/1")
    fs.remove_tree(f"{gcs_emulator}/les modèles")
    check(case, tl.load(f"{gcs_emulator}/served"))


def test_an_archive_in_a_bucket_runs(gcs_emulator, tmp_path):
    case = ModelCase(shared("models", "tfx_taxi_estimator"))
    fs.copy(shutil.make_archive(tmp_path / "model", "gztar", case.path), f"{gcs_emulator}/model.tar.gz")
    check(case, tl.load(f"{gcs_emulator}/model.tar.gz"))


def test_a_load_fetches_each_shard_once_through_failures(fake_gcs):
    case = uploaded("dtln_denoiser", "gs://bucket")
    shards = {key: len(data) for key, data in fake_gcs.contents().items() if ".data-" in key}
    assert len(shards) == 2
    tl.load(case.path)
    assert {key: sum(call.sent for call in fake_gcs.seen("read") if call.key == key) for key in shards} == shards
    fake_gcs.fail("read", *[503, CUT, 429, None] * 8)
    check(case, tl.load(case.path))


def test_one_tensor_of_a_remote_checkpoint_costs_only_its_own_bytes(fake_gcs):
    case = uploaded("dtln_denoiser", "gs://bucket")
    local, remote = tl.read_checkpoint(case.folder / case.spec["model"]), tl.read_checkpoint(case.path)
    name = next(name for name in local if len(local.shape(name)) == 2)
    np.testing.assert_array_equal(remote[name], local[name])
    prefix = f"{case.path}/variables/variables"
    [restored] = tl.raw_ops.RestoreV2(prefix=prefix, tensor_names=[name], shape_and_slices=[""], dtypes=[tl.float32])
    np.testing.assert_array_equal(restored, local[name])
    assert [call.sent for call in fake_gcs.seen("read") if ".data-" in call.key] == [local[name].nbytes] * 2


def test_the_graph_is_the_last_object_that_a_save_writes(fake_gcs):
    case = ModelCase(shared("models", "tfx_taxi_estimator"))
    case.load().save("gs://bucket/model")
    stored = fake_gcs.buckets["bucket"]
    assert any(key.startswith("model/assets/") for key in stored)
    assert max(stored, key=lambda key: stored[key].generation) == "model/saved_model.pb"


def test_a_remote_asset_name_cannot_lead_to_another_object(fake_gcs):
    case = uploaded("tfx_taxi_estimator", "gs://bucket")
    saved = proto.SavedModel.FromString(fs.read_bytes(f"{case.path}/saved_model.pb"))
    listed = saved.meta_graphs[0].collection_def["saved_model_assets"].any_list.value[0]
    asset = proto.AssetFileDef.FromString(listed.value)
    asset.filename = "../../secret"
    listed.value = asset.SerializeToString()
    fs.write_bytes(f"{case.path}/saved_model.pb", saved.SerializeToString())
    with pytest.raises(errors.PermissionDeniedError, match="secret"):
        tl.load(case.path)
    assert not any("secret" in call.key for call in fake_gcs.calls)


def test_a_wrong_remote_path_is_not_found(fake_gcs):
    for path in ("gs://bucket/absent", "gs://absent/model"):
        with pytest.raises(errors.NotFoundError, match=path):
            tl.load(path)
