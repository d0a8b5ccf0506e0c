import numpy as np
import pytest

from occray.data.split import hold_out
from occray.loading import feed
from occray.loading.plan import EpochPlan
from occray.share import Share


@pytest.mark.usefixtures("ray_cluster")
@pytest.mark.parametrize("for_cpu", [True, False])
@pytest.mark.parametrize("share", [Share(), Share(2, 3)])
def test_ray_data_delivers_the_plan_in_order_across_windows_and_epochs(store, share, for_cpu, monkeypatch):
    monkeypatch.setattr(feed, "WINDOW_BYTES", 200_000)
    plan, steps = EpochPlan(hold_out(store.identity, 4), 16, seed=1), range(13, 40)
    batches = feed.encoded_batches(store, plan, share, steps, for_cpu)
    for (faces, choice), rows in zip(batches, plan.choose(steps, share).rows, strict=True):
        for face, stored in zip(faces, store.read(rows).to_pylist(), strict=True):
            assert np.array(face)[: len(stored) if for_cpu else None].tobytes() == stored
        assert choice.rows.tolist() == rows.tolist()
