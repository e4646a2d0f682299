"""What a release has stored must open in every later one. Add to these; never edit them."""

import json
from pathlib import Path

from caad.job import Result
from caad.output.export import foreign_files
from caad.status import Status
from caad.store import open_store
from support import caad

RECORD_1 = """{"status": "timeout", "detail": "stopped", "seconds": 70.0,
"limits": {"seconds": 70.0, "memory": 1024, "disk": 2048, "processes": 8},
"images": [], "replaced": 0, "clipped": 0, "largest_excess": 0, "answers": [3, -1]}"""

RECORD_2 = """{"status": "too_much_log", "detail": "flooded", "seconds": 1.0,
"limits": {"seconds": 70.0, "memory": 1024, "disk": 2048, "processes": 8, "log": 512},
"images": ["a_0.png"], "replaced": 1, "clipped": 0, "largest_excess": 0, "answers": [],
"image_bytes": 3}"""

RUN_1 = """{"format": 1, "summary": "week one", "leaderboard": [{"track": "defense", "rank": 1,
"entry": "top_row", "score": 128, "rate": 0.533333, "ci_low": 0.38, "ci_high": 0.68,
"worst_case": 0.35, "status": "ok", "seconds": 1.3, "answers": 240, "clean_accuracy": 0.875,
"clipped": null, "replaced": null, "team": null, "isolated": true, "detail": ""}]}"""


def test_a_store_of_format_1_opens():
    Path("out/store/jobs/key").mkdir(parents=True)
    Path("out/store/format").write_text("caad store 1")
    Path("out/store/revisions.json").write_text('{"organiser timm/model": "abc"}')
    Path("out/store/jobs/key/record.json").write_text(RECORD_1)
    with open_store(Path("out"), foreign_files) as store:
        result = Result.from_record(store.load("key"))
        assert store.revisions() == {"organiser timm/model": "abc"}
    assert (result.status, *result.answers, result.limits.disk) == (Status.TIMEOUT, 3, -1, 2048)


def test_a_store_of_format_2_opens():
    Path("out/store/jobs/key/images").mkdir(parents=True)
    Path("out/store/format").write_text("caad store 2")
    Path("out/store/jobs/key/record.json").write_text(RECORD_2)
    Path("out/store/jobs/key/images/a_0.png").write_text("png")
    with open_store(Path("out"), foreign_files) as store:
        result = Result.from_record(store.load("key"))
    assert (result.status, result.images, result.limits.log) == (Status.LOG, ["a_0.png"], 512)


def test_a_run_of_format_1_opens():
    Path("run.json").write_text(RUN_1)
    (row,) = json.loads(caad("leaderboard", ".", "--format", "json"))
    assert row.items() >= json.loads(RUN_1)["leaderboard"][0].items()
