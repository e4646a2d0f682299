"""The original toolkit's results for a toy contest, reproduced in each runtime."""

from pathlib import Path

from support import CONFORMANCE, caad, read_csv, run_record


def by_name(path):
    return sorted(sorted(row.items()) for row in read_csv(path))


def test_the_seven_csvs_equal_the_original_toolkits(runtime):
    output = caad(
        "run", "--no-baselines", "--entries", CONFORMANCE, "--dataset", CONFORMANCE / "dataset",
        "--epsilon", 16, "--runtime", runtime.name, "--image", "python-numpy-pillow=caad-entry",
    )  # fmt: skip

    expected = sorted((CONFORMANCE / "expected").iterdir())
    assert len(expected) == 7
    for path in expected:
        assert by_name(Path("results/quick", path.name)) == by_name(path), path.name
    for name in ("attack_ranking.csv", "targeted_attack_ranking.csv", "defense_ranking.csv"):
        assert read_csv(Path("results/quick", name)) == read_csv(CONFORMANCE / "expected" / name)
    assert {job["runtime"] for job in run_record("results/quick")["jobs"]} == {runtime.name}
    assert f"runtime {runtime.name}" in output
    assert ("not isolated" in output) == (runtime.name == "process")
