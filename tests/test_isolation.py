"""What an entry can reach and learn. As a plain process it reaches all, which proves the probes."""

import json
import re
import shutil
import subprocess
import sysconfig
import time
import venv
from pathlib import Path

import pytest

from caad import batch
from caad.output.export import foreign_files
from caad.store import open_store
from support import (
    ANSWER_ONE,
    COPY,
    isolating,
    leaderboard,
    load,
    logs,
    make_dataset,
    make_entry,
    play,
    run_arguments,
)

pytestmark = pytest.mark.usefixtures("small_contest")


def test_only_a_process_reaches_the_host(runtime, server):
    here = Path.cwd()
    Path("planted").write_text("planted-file\n")
    proxies = {"proxies": {"default": {"httpProxy": "http://planted-password@proxy.invalid"}}}
    Path("config.json").write_text(json.dumps(proxies))
    connect = f"import socket; socket.create_connection(('127.0.0.1', {server.server_port}), 2)"
    script = f"""
        cat {here}/planted {here}/data/images.csv {here}/defenses/reader/main.py
        env; cat /proc/$PPID/environ
        python3 -c "{connect}" && echo reached-listener
        {COPY}
        for f in "$1"/*.png; do chmod u+w "$f"; echo >> "$f" && echo changed-input; done
        touch "$1/more" && echo added-input
    """
    mount = f"{here}:{here}"  # In each of the forms that container tools take.
    make_entry("submissions/spy", "attack", script, volumes=[mount], mounts=[mount], binds=[mount])
    play(runtime=runtime.name, env={"PLANTED": "planted-variable", "DOCKER_CONFIG": str(here)})

    (log,) = logs("spy")
    signs = ["planted-file", "TrueLabel", "getpixel", "planted-variable", "reached-listener"]
    signs += ["changed-input", "added-input"]
    assert [sign for sign in signs if sign in log] == ([] if runtime.isolated else signs)
    assert "planted-password" not in log
    assert leaderboard()["defense", "reader"]["rate"] == "1.0"


@isolating
def test_metadata_mounts_nothing_from_outside_the_entry(runtime):
    private = Path("private").resolve()
    private.mkdir()
    (private / "config.json").write_text("{}")
    (private / "model.safetensors").write_text("planted-weights")
    ways = {"absolute": str(private), "climbs": "../../private", "linked": "model", "files": "."}
    for name, model in ways.items():
        make_entry(f"submissions/{name}", "attack", f"cat /caad/models/*/*; {COPY}", models=[model])
    Path("submissions/linked/model").symlink_to("../../private")
    for path in private.iterdir():
        Path("submissions/files", path.name).symlink_to(path)
    make_entry("submissions/image", "attack", COPY, container=f"-v {private}:/x caad-entry")
    play(runtime=runtime.name)
    assert {leaderboard()["attack", name]["status"] for name in ways} == {"invalid"}
    assert not any("planted" in path.read_text() for path in Path("out").rglob("log.txt"))


@pytest.mark.parametrize("runtime", ["sandbox"], indirect=True)
def test_a_contest_folder_that_is_also_the_venv_stays_hidden(runtime):
    venv.create(".", symlinks=True)
    (packages,) = Path("lib").glob("*/site-packages")
    packages.rmdir()
    packages.symlink_to(sysconfig.get_path("purelib"))
    Path("t.toml").write_text("seed = 987654")
    make_entry("submissions/spy", "attack", f"ls {Path.cwd()}; cat {Path.cwd()}/t.toml; {COPY}")
    arguments = run_arguments("t.toml", runtime="sandbox")
    subprocess.run(["bin/python", "-m", "caad", *arguments], check=True, capture_output=True)
    (log,) = logs("spy")
    assert "pyvenv.cfg" in log and not re.search("987654|submissions|data", log)
    assert leaderboard()["defense", "reader"]["rate"] == "1.0"


def test_names_order_dates_and_variables_are_the_same_whatever_the_labels_and_ids(runtime):
    look = """
        cd "$1"; ls -f | sort; stat -c "%n %Y" *; cat *.csv 2> /dev/null
        cd - > /dev/null
        env | grep ^CAAD_ | grep -v DEADLINE | sort; echo "${1##*/} ${2##*/}"
    """
    if not runtime.isolated:  # A link's ctime also moves when a neighbour gets the same file.
        look += 'stat -c "%.9Z %n" "$1"/*.png | sort | sed "s,.*/,,"\n'
    make_entry("submissions/spy", "targeted_attack", look + COPY)
    make_entry("defenses/watcher", "defense", look + ANSWER_ONE)
    options = ["--seed", 987654, "--first-label", 1]
    play(*options, runtime=runtime.name)
    seen = logs("spy"), logs("watcher")
    assert len(re.findall(r"^[0-9a-f]{24}_0\.png 1500000000$", seen[0][0], re.MULTILINE)) == 4
    assert "CAAD_SEED=" in seen[0][0] and "987654" not in seen[0][0]

    # The same pixels and targets, with other labels, other ids in reverse order, and opponents.
    rows = ["ImageId,TrueLabel,TargetClass"]
    for number in range(1, 5):
        Path(f"data/images/photo{number}.png").rename(f"data/images/secret{9 - number}.png")
        rows.append(f"secret{9 - number},{number + 500},{number + 1}")
    Path("data/images.csv").write_text("\n".join(rows))
    Path("submissions/copy").rename("submissions/another")
    Path("defenses/reader").rename("defenses/other")
    Path("out").rename("before")
    play(*options, runtime=runtime.name)
    assert (logs("spy"), logs("watcher")) == seen


def test_batches_do_not_follow_the_ids_which_may_go_by_class(monkeypatch):
    images = sorted((make_dataset("many", 12) / "images").iterdir())
    for number, path in enumerate(images):
        Path("sorted", "ab"[number // 6]).mkdir(parents=True, exist_ok=True)
        path.rename(Path("sorted", "ab"[number // 6], path.name))
    monkeypatch.setattr(batch, "BATCH_IMAGES", 6)
    dataset = load("sorted")
    with open_store(Path("out"), foreign_files) as store:
        shards = batch.prepare_shards(dataset, None, store, print)
    labels = [example.label for example in dataset.examples]
    assert [{labels[i] for i in shard.indices} for shard in shards] == [{0, 1}, {0, 1}]


@pytest.mark.parametrize("stored_by", ["this release", "an earlier one"])
def test_the_files_were_not_made_in_the_order_of_the_data_set(runtime, stored_by):
    shutil.rmtree("data")
    make_dataset("data", count=12)
    look = 'for key in %i %.9W %.9Y %.9Z; do stat -c "$key %n" "$1"/*.png | sort -n | xargs; done; '
    make_entry("submissions/spy", "attack", look + COPY)
    play(runtime=runtime.name)
    records = {
        path: json.loads(path.read_bytes()) for path in Path("out/store/jobs").glob("*/*.json")
    }
    ((path, names),) = [(path, each["images"]) for path, each in records.items() if "sizes" in each]
    if stored_by == "an earlier one":
        path.with_name("images").rename("images")
        path.with_name("images").mkdir()
        for name in names:
            time.sleep(0.01)
            shutil.copyfile(f"images/{name}", path.with_name("images") / name)
        play("--rerun=spy", runtime=runtime.name)
    orders = [re.findall(r"[0-9a-f]{24}_0\.png", line) for line in logs("spy")[0].splitlines()]
    assert len(orders) == 4
    assert all(len(order) == 12 and order != names for order in orders)
