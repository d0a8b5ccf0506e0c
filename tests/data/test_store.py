import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from occray.data.split import hold_out
from occray.data.store import IDENTITIES, INDEX, Store
from occray.errors import OccrayError


@pytest.mark.parametrize("arranged", [np.array, np.sort, np.unique, lambda rows: rows[:0]])
def test_rows_in_any_order_give_the_source_bytes_and_their_identity(store, people, arranged):
    rows = arranged(np.random.default_rng(0).integers(store.manifest.images, size=500))
    paths = store.table(INDEX)["path"].take(rows).to_pylist()
    assert len(store.manifest.shard_images) > 1
    assert store.read(rows).to_pylist() == [(people / path).read_bytes() for path in paths]
    names = store.table(IDENTITIES)["name"].take(store.identity[rows]).to_pylist()
    assert names == [path.split("/")[0] for path in paths]


def test_a_cut_shard_is_named(store, tmp_path):
    shard = shutil.copytree(store.path, tmp_path / "copy") / "faces-00001.arrow"
    shard.write_bytes(shard.read_bytes()[:5000])
    with pytest.raises(OccrayError, match=r"faces-00001\.arrow is missing or damaged"):
        Store(tmp_path / "copy").check_whole()


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(OccrayError, match="upgrade occray"):
        Store(tmp_path)


@given(faces_of=st.lists(st.integers(1, 5), min_size=2, max_size=60), wanted=st.integers(0, 8))
def test_training_gets_exactly_the_faces_that_are_not_held_out(faces_of, wanted):
    identity = np.random.default_rng(0).permutation(np.repeat(np.arange(len(faces_of)), faces_of))
    split = hold_out(identity, wanted)
    rows = split.training_rows(np.arange(split.faces))
    assert rows.tolist() == np.flatnonzero(~np.isin(identity, split.held_identities)).tolist()
    assert split.labels(identity[rows]).tolist() == np.unique(identity[rows], return_inverse=True)[1].tolist()
    assert split.classes == len(set(identity[rows])) >= 2
    assert len(split.held_identities) in {0, *range(2, wanted + 1)}
