import occray


def test_both_kinds_of_plan_are_measured():
    results = occray.bench_plan(faces=100_000, identities=5000)
    assert list(results) == ["bfl", "oreo-bfl"]
    assert all(0 < each["first_step_seconds"] < each["epoch_seconds"] and each["peak_gb"] for each in results.values())
