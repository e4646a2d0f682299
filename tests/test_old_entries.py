"""Entries as the teams of 2017 and 2018 wrote them, and the images that they name or bring."""

import uuid
import zipfile
from codecs import BOM_UTF8
from importlib.util import find_spec
from pathlib import Path

import docker
import pytest

from caad.errors import CaadError, EntryError
from caad.runtimes.docker_images import DockerImages
from support import (
    BRIGHTEN,
    BY_BRIGHTNESS,
    COPY,
    entries_run,
    in_docker,
    leaderboard,
    logs,
    make_entry,
    play,
)

pytestmark = pytest.mark.usefixtures("small_contest")

WINS = BRIGHTEN.format(by=16)


def with_script(folder, kind, script, program, **metadata):
    folder = make_entry(folder, kind, script, **metadata)
    (folder / "program.py").write_text(program)
    return folder


def make_wheel(folder):
    files = {
        "bundled.py": "BY = 16",
        "bundled-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: bundled\nVersion: 1\n"
        "Requires-Dist: pillow",
        "bundled-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
        "bundled-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(folder / "bundled-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)


@pytest.mark.slow
def test_they_play_as_clean_ones_do(runtime):
    windows = with_script(
        "submissions/windows", "attack", 'set -e\n. ./lib.sh\n./step "$1" "$2"', WINS
    )
    (windows / "lib.sh").write_text("export PROGRAM=program.py\n")
    (windows / "step").write_text('#!/bin/bash\nif true; then\npython $PROGRAM "$@"\nfi\n')
    for path in windows.iterdir():
        path.write_bytes(BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
        path.chmod(0o444)

    uses_wheel = "import bundled\n" + BRIGHTEN.format(by="bundled.BY")
    for name, pip in {"wheel": "pip install", "user": "python -m pip install --user"}.items():
        script = f'{pip} *.whl && python program.py "$@"'
        make_wheel(with_script(f"submissions/{name}", "attack", script, uses_wheel))
    jpeg = WINS.replace("path.name)", 'path.stem + ".JPEG"), quality=100')
    make_entry("submissions/jpeg", "attack", jpeg)

    row = "{path.name},{round("
    forms = {
        "paths": BY_BRIGHTNESS.replace(row, "{path},{round("),
        "stems": BY_BRIGHTNESS.replace(row, "{path.stem}, {round("),
        "header": BY_BRIGHTNESS.replace(
            "    for path", '    print("name,label\\r", file=answers)\n    for path'
        ),
        "floats": BY_BRIGHTNESS.replace("20)}", "20):.18e}"),
    }
    for name, code in forms.items():
        make_entry(f"defenses/{name}", "defense", code)
    play(runtime=runtime.name)

    assert {
        name: row["status"] for (_, name), row in leaderboard().items() if row["status"] != "ok"
    } == {}
    for name in ("windows", "wheel", "user", "jpeg"):
        assert leaderboard()["attack", name]["rate"] == "1.0", name
    assert {leaderboard()["defense", name]["score"] for name in [*forms, "reader"]} == {"4"}
    assert find_spec("bundled") is None


def test_two_entries_with_the_same_fixed_paths_do_not_mix(runtime):
    name = uuid.uuid4().hex
    script = f"""
        mkdir /tmp/{name} /dev/shm/{name} || exit
        python program.py "$1" /tmp/{name}; mv /tmp/{name}/* /dev/shm/{name}; sleep 0.3
        mv /dev/shm/{name}/* "$2"; rmdir /tmp/{name} /dev/shm/{name}
    """
    with_script("submissions/copy", "attack", script, BRIGHTEN.format(by=1))
    with_script("submissions/wins", "attack", script, WINS)
    play(runtime=runtime.name)
    rows = [leaderboard()["attack", name] for name in ("copy", "wins")]
    assert [(row["status"], row["score"]) for row in rows] == [("ok", "0"), ("ok", "4")]


@in_docker
def test_images_that_are_gone_are_named_before_the_first_job_and_can_be_mapped(runtime, server):
    gone = f"127.0.0.1:{server.server_port}/team/gone:1.1.0"
    make_entry("submissions/old", "attack", WINS, container=gone, container_gpu=f"{gone}-gpu")
    output = play(runtime="docker")
    hint = f"--image {gone}=caad-entry"
    assert output.index(hint, output.index("old cannot play")) < output.index("reader (defense)")
    assert leaderboard()["attack", "old"]["status"] == "invalid"
    play(*hint.split(), runtime="docker")
    assert leaderboard()["attack", "old"]["score"] == "4"


@in_docker
def test_a_teams_broken_registry_costs_that_team_alone(runtime, server):
    server.otherwise = 500
    make_entry("submissions/old", "attack", COPY, container=f"127.0.0.1:{server.server_port}/a/b")
    play(runtime="docker")
    assert "cannot be pulled" in leaderboard()["attack", "old"]["detail"]


class Offline:
    """A daemon that has no image, and reaches no registry."""

    def __init__(self):
        self.images = self.api = self
        self.logins = []

    def get(self, name):
        raise docker.errors.ImageNotFound(name)

    def pull(self, *name, auth_config, **options):
        self.logins.append(auth_config)
        return [{"error": "dial tcp: lookup failed"}]


def test_docker_hub_out_of_reach_is_the_hosts_fault_and_a_team_gets_no_login():
    daemon = Offline()
    images = DockerImages(daemon, {"old": "mine/private"}, print)
    with pytest.raises(CaadError, match="--image team/image=caad-entry"):
        images.identify("team/image", None)
    with pytest.raises(EntryError, match=r"1\.1\.0=tensorflow/tensorflow:1\.1\.0"):
        images.identify("gcr.io/tensorflow/tensorflow:1.1.0", None)
    with pytest.raises(CaadError, match="--image old=mine/private"):
        images.identify("old", None)
    assert daemon.logins == [{}, {}, None]


@pytest.fixture
def built_images(runtime):
    client = docker.from_env()
    before = {image.id for image in client.images.list("caad-built")}
    yield lambda: {image.id for image in client.images.list("caad-built")} - before
    for image in {image.id for image in client.images.list("caad-built")} - before:
        client.images.remove(image, force=True)


@in_docker
@pytest.mark.slow
def test_a_dockerfile_is_built_only_with_consent(runtime, built_images):
    script = 'touch /weights/more && exit 1; python /weights/program.py "$@"'
    own = with_script("submissions/own", "attack", script, WINS)
    (own / "Dockerfile").write_text(
        "FROM caad-entry\nCOPY program.py /weights/\nRUN chmod 777 /weights\nVOLUME /weights\n"
    )
    broken = make_entry("submissions/broken", "attack", COPY)
    (broken / "Dockerfile").write_text("FROM caad-entry\nRUN echo no space left; exit 7\n")
    blocked = make_entry("submissions/blocked", "attack", COPY)
    (blocked / "Dockerfile").write_text("FROM caad-entry\nRUN touch /input_images\n")

    play(runtime="docker")
    assert "--build own" in leaderboard()["attack", "own"]["detail"] and not built_images()
    Path("t.toml").write_text('build = ["broken", "blocked"]')
    play("t.toml", "--build", "own", runtime="docker")
    row = leaderboard()["attack", "own"]
    assert (row["status"], row["score"]) == ("ok", "4") and "Read-only" in logs("own")[0]
    assert "does not build" in leaderboard()["attack", "broken"]["detail"]
    assert leaderboard()["attack", "blocked"]["status"] == "crashed"
    assert not docker.from_env().volumes.list(filters={"label": "caad.store"})
    assert "Building the Dockerfile of own" not in play("--build", "own", runtime="docker")
    assert entries_run() == []


@in_docker
def test_only_an_old_pip_is_told_to_install_under_home(runtime, built_images):
    for name, version in {"old": "9.0.1", "new": "20.0"}.items():
        entry = make_entry(f"submissions/{name}", "attack", f"pip install x.whl; {COPY}")
        (entry / "pip").write_text(f'#!/bin/sh\necho "pip {version} user=$PIP_USER"\n')
        (entry / "Dockerfile").write_text("FROM caad-entry\nCOPY pip /usr/local/bin/pip\n")
    play("--build", "old", "--build", "new", runtime="docker")
    assert logs("old") + logs("new") == ["pip 9.0.1 user=1\n", "pip 20.0 user=\n"]
