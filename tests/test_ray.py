"""The Ray executor gives the local one's scores, on real clusters on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import docker
import psutil
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

import cards
import poisoners
from cluster import open_cluster
from support import (
    ANSWER_ONE,
    BRIGHTEN,
    CONFORMANCE,
    COPY,
    ROOT,
    caad,
    command,
    entries_run,
    eventually,
    in_docker,
    is_running,
    lacking,
    leaderboard,
    logs,
    make_dataset,
    make_entry,
    play,
    run_record,
    scores,
    started,
)

MARKER = uuid.uuid4().hex
WAITS = "sh -c 'sleep %s; : " + MARKER + "' || exit"
CONTESTS = {
    "conformance": [
        *("run", "--no-baselines", "--entries", CONFORMANCE, "--dataset", CONFORMANCE / "dataset"),
        *("--epsilon", 16, "--image", "python-numpy-pillow=caad-entry", "--device", "cpu"),
    ],
    "quick": ["run", "quick", "--device", "cpu", "--limit", 4],
}
pytestmark = pytest.mark.usefixtures("ray_installed")
without_docker = pytest.mark.parametrize("runtime", ["process", "sandbox"], indirect=True)


@contextmanager
def hiding_cluster(tmp_path_factory):
    shipped = ROOT / "submissions", ROOT / "defenses", CONFORMANCE
    Path(HF_HUB_CACHE).mkdir(parents=True, exist_ok=True)
    with open_cluster(tmp_path_factory.getbasetemp(), HF_HUB_CACHE, *shipped) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def ray_installed():
    if not find_spec("ray"):
        lacking("Ray is not installed")


@pytest.fixture(scope="module")
def head(tmp_path_factory, ray_installed):
    with hiding_cluster(tmp_path_factory) as cluster:
        yield cluster


@pytest.fixture
def cluster(head):
    """With two workers of a core each."""
    while len(head.nodes) < 3:
        head.add()
    return head


@pytest.fixture
def empty(tmp_path_factory):
    with hiding_cluster(tmp_path_factory) as cluster:
        yield cluster


def launches_on(node):
    def keeps(process):
        try:
            return any(word.endswith("keeper.py") for word in process.cmdline()[:4]) or (
                "caad.runtimes.docker_sweep" in process.cmdline()
            )
        except psutil.Error:
            return False

    return [process for process in node.children(recursive=True) if keeps(process)]


def run_with_a_loss(cluster, arguments):
    """Kill a node in the middle of a launch, once some jobs are stored."""
    victim, env = cluster.nodes[-1], os.environ | cluster.env
    argv = command(*arguments, *cluster.options, "--out", "lossy")
    with subprocess.Popen(argv, env=env, stdout=-1, stderr=subprocess.STDOUT, text=True) as run:

        def mid_run():
            return len([*Path("lossy").glob("store/jobs/*/images")]) > 2 and launches_on(victim)

        try:
            deadline = time.monotonic() + 300
            while not mid_run():
                assert run.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            cluster.kill(victim)
            output = run.communicate(timeout=900)[0]
        finally:
            run.kill()
    assert run.returncode == 0, output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("contest", "runtime"),
    [*(("conformance", name) for name in ("process", "sandbox", "docker")), ("quick", "docker")],
    indirect=["runtime"],
)
def test_a_cluster_gives_the_local_scores_also_when_a_node_is_killed(cluster, contest, runtime):
    arguments = [*CONTESTS[contest], "--runtime", runtime.name]
    caad(*arguments, "--out", "local", "--jobs", len(runtime.cores))
    assert {row["status"] for row in leaderboard("local").values()} == {"ok"}
    before = cluster.left_on_nodes()
    assert "on 2 Ray nodes" in caad(*arguments, *cluster.options, "--out", "ray", env=cluster.env)
    assert cluster.left_on_nodes() == before
    run_with_a_loss(cluster, arguments)
    assert scores("ray") == scores("local") == scores("lossy")
    assert [machine["cores"] for machine in run_record("ray")["hardware"]["machines"]] == [1, 1]
    caad(*arguments, "--out", "lossy")
    assert entries_run("lossy") == []


def test_a_local_ray_shares_the_store_and_listens_on_loopback_only(small_contest):
    make_entry("submissions/slow", "attack", f"{WAITS % 1}; {COPY}")
    with started("--executor", "ray") as run:
        assert eventually(lambda: is_running(MARKER), 90)
        family = psutil.Process(run.pid).children(recursive=True)
        sockets = [s for p in family if "ray" in p.name() for s in p.net_connections()]
        assert "on 1 Ray node" in run.communicate()[0]
    assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets} == {"127.0.0.1"}
    assert run.returncode == 0 and not psutil.wait_procs(family, timeout=20)[1]
    on_ray = scores()
    play()
    assert entries_run() == [] and scores() == on_ray


@pytest.mark.slow
def test_a_poisoning_contest_and_its_model_reach_the_nodes(cluster, stripes_model):
    poisoners.make_contest(stripes_model)
    poisoners.play("--out=local")
    poisoners.play(*cluster.options, env=cluster.env)
    assert scores() == scores("local")


@pytest.mark.slow
def test_an_entry_its_model_and_a_batch_reach_a_node_once(cluster, small_contest, tiny_model):
    shutil.copytree(tiny_model, "defenses/weighty/model")
    tell = 'weights=$(echo $CAAD_MODELS | tr -d \'[]"\')/config.json; readlink -f "$weights"; '
    tell += 'stat -L -c %i,%z "$weights" | tr -d " "; cat link/note'
    folder = make_entry("defenses/weighty", "defense", f"{tell}; {ANSWER_ONE}", models=["model"])
    (folder / "notes").mkdir()
    (folder / "notes/note").write_text("linked")
    (folder / "link").symlink_to("notes")
    make_entry("submissions/bright", "attack", BRIGHTEN.format(by=16))
    play("--epsilon=1,2,3,4,5,6", *cluster.options, env=cluster.env)
    told = [tuple(log.split()) for log in logs("weighty")]
    assert len(told) == 7 and {note for *_, note in told} == {"linked"}
    assert len(set(told)) == len({path for path, *_ in told}) <= 2
    assert all(path.startswith(str(cluster.home)) for path, *_ in told)


@pytest.mark.slow
def test_an_entrys_failure_is_its_own_on_a_cluster_too(cluster, small_contest):
    make_entry("submissions/crash", "attack", "echo out of ideas; exit 3")
    make_entry("defenses/late", "defense", "sleep 30")
    play("--time-limit=2", "--out=local")
    play("--time-limit=2", *cluster.options, env=cluster.env)
    assert scores() == scores("local")
    assert leaderboard()["defense", "late"]["status"] == "timeout"
    assert "out of ideas" in caad("logs", "out", "crash")


@pytest.mark.slow
def test_an_entry_that_a_dying_node_ends_first_is_not_blamed(cluster, small_contest):
    make_entry("submissions/slow", "attack", f"{WAITS % 3}; {COPY}")

    def sleepers(node):
        found = node.children(recursive=True)
        return [p for p in found if MARKER in p.as_dict(["cmdline"], [""])["cmdline"][-1:][0]]

    with started(*cluster.options, env=cluster.env) as run:
        assert eventually(lambda: is_running(MARKER), 60)
        (node,) = filter(sleepers, cluster.nodes[1:])
        sleepers(node)[0].terminate()
        time.sleep(0.7)
        cluster.kill(node)
        output = run.communicate()[0]
    assert run.returncode == 0 and leaderboard()["attack", "slow"]["status"] == "ok", output


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_launches_on_the_nodes_end_with_the_referee(cluster, small_contest, runtime, ending):
    make_entry("submissions/slow", "attack", WAITS % 60)
    before, options = cluster.left_on_nodes(), {"runtime": runtime.name, "env": cluster.env}
    with started(*cluster.options, **options) as run:
        assert eventually(lambda: is_running(MARKER), 60)
        os.killpg(run.pid, ending)
        output = run.communicate(timeout=40)[0]
    assert eventually(lambda: not is_running(MARKER))
    if ending == signal.SIGINT:
        assert "run again to go on" in output
    else:
        shutil.rmtree("submissions/slow")
        play(*cluster.options, **options)
    assert cluster.left_on_nodes() == before


@pytest.mark.slow
def test_losing_every_node_stops_the_run_and_blames_nobody(empty, small_contest):
    assert "No node of the Ray cluster has a CPU" in play(*empty.options, env=empty.env, code=1)
    make_entry("submissions/slow", "attack", f"{WAITS % 2}; {COPY}")
    node = empty.add()
    with started(*empty.options, env=empty.env) as run:
        assert eventually(lambda: is_running(MARKER), 60)
        empty.kill(node)
        output = run.communicate(timeout=120)[0]
    assert run.returncode == 1 and "No Ray node is left" in output, output
    assert not Path("out/leaderboard.csv").exists()
    empty.add()
    play(*empty.options, env=empty.env)
    assert {row["status"] for row in leaderboard().values()} == {"ok"}
    assert empty.left_on_nodes() == []


@pytest.mark.slow
def test_a_node_with_other_packages_or_without_its_gpu_is_named(empty, small_contest):
    (empty.home / "site/odd-1.0.dist-info").mkdir(parents=True)
    node = empty.add(env={"PYTHONPATH": f"{empty.home / 'site'}:{os.getenv('PYTHONPATH', '')}"})
    assert "has beyond it odd-1.0" in play(*empty.options, env=empty.env, code=1)
    assert "No node of the Ray" in play(*empty.options, "--device=cuda", env=empty.env, code=1)
    empty.add(gpus=1, env={"PATH": "/usr/sbin:/usr/bin", "CUDA_VISIBLE_DEVICES": "7"})
    empty.kill(node)
    output = play(*empty.options, "--device=auto", env=empty.env, code=1)
    assert "GPU 7, which nvidia-smi does not show" in output


@pytest.mark.slow
@without_docker
def test_running_jobs_never_share_a_declared_gpu(empty, runtime):
    make_dataset("data")
    cards.make_tellers(empty.home / "cards")
    empty.add(cpus=2, gpus=2, env=cards.two_cards(empty.home / "cards"))
    play(*empty.options, "--device=auto", runtime=runtime.name, env=empty.env)
    cards.assert_each_had_its_own(runtime.name)


@pytest.mark.slow
@in_docker
def test_a_nodes_daemon_is_sent_the_image_and_asked_for_one_gpu(empty, runtime):
    """NVIDIA's hook is a stand-in that does nothing. The daemon still tells it which card."""
    folder = empty.home / "cards"
    make_dataset("data")
    cards.make_tellers(folder)
    env = cards.two_cards(folder)
    shutil.copy("/bin/true", folder / "bin/nvidia-container-runtime-hook")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        env |= {"DOCKER_HOST": f"unix://{home}/docker.sock", "CAAD_DOCKER_HOME": home}
        daemon = ROOT / ".ci/docker-daemon"
        try:
            subprocess.run([daemon, "start-empty"], env=os.environ | env, check=True)
            theirs = docker.from_env(environment=env)
            assert theirs.images.list() == []
            empty.add(cpus=2, gpus=2, env=env)
            options = ["--device=auto", "--image", "caad-entry=caad-base:bookworm"]
            play(*empty.options, *options, runtime="docker", env=empty.env)
            assert [image.id for image in theirs.images.list(all=True)] == [
                run_record()["entries"][0]["image"]
            ]
        finally:
            subprocess.run([daemon, "stop"], env=os.environ | env, check=True)
    cards.assert_each_had_its_own("docker")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--address", "127.0.0.1:1"], "Add --executor ray"),
        (["--executor", "ray", "--address", "ray://127.0.0.1:1"], "--num-cpus 0"),
        (["--executor", "ray", "--address", "127.0.0.1:1"], "Connection refused"),
        (["--executor", "ray", "--device", "mps"], "does not go with"),
    ],
)
def test_options_that_cannot_work_are_refused(small_contest, options, message):
    assert message in play(*options, code=1)
