"""How often `samebits compare`'s 95% intervals hold the true difference."""

import pytest

from tests.analysis.simulation import World

WORLDS = {
    "100 rows": World(rows=100),
    "1,000 rows": World(rows=1000),
    "300 rows in 20 groups": World(group_size=15),
    "3 seeds a side, varying little": World(seeds=(3, 3), seed_spread=0.05),
    "3 seeds a side, varying much": World(seeds=(3, 3), seed_spread=0.3),
    "1 seed against 3, varying much": World(seeds=(1, 3), seed_spread=0.3),
}


@pytest.mark.usefixtures("data")  # It needs none, but is too long for the short run.
@pytest.mark.parametrize("name", WORLDS)
def test_coverage(benchmark, report, name):
    shares = benchmark.pedantic(WORLDS[name].coverage, kwargs={"trials": 1000, "resamples": 200})
    report(f"coverage, {name}: " + ", ".join(f"{m} {share:.1%}" for m, share in shares.items()))
    assert all(0.92 <= share <= 0.98 for share in shares.values())
