import http.server
import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import settings

import caad.hub  # noqa: F401 (it bounds the time-out of the tests' own downloads too)
import poisoners
import support
from league import play_league

settings.register_profile("caad", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("caad")

DATA = Path(os.environ.get("CAAD_TEST_DATA", support.ROOT.parent / "shared" / "data")).resolve()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CAAD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def shared_data(name):
    if not (DATA / name).is_dir():
        pytest.skip(f"no {name} in {DATA}; set CAAD_TEST_DATA")
    return DATA / name


@pytest.fixture(scope="session")
def nips17_200():
    return shared_data("nips17-200")


@pytest.fixture(scope="session")
def mnist():
    return shared_data("MNIST")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return support.make_model(tmp_path_factory.mktemp("tiny"), "test_resnet")


@pytest.fixture(scope="session")
def trio_options(tmp_path_factory):
    """The `--model` options that give the trio's real architectures random weights."""
    from caad.tournament import CAAD_TRIO

    options = []
    for name in CAAD_TRIO:
        folder = support.make_model(tmp_path_factory.mktemp("trio"), name.removeprefix("timm/"))
        options += ["--model", f"{name}={folder}"]
    return options


@pytest.fixture(scope="session", params=support.RUNTIMES)
def runtime(request, tmp_path_factory):
    from caad.errors import CaadError
    from caad.runtimes.choice import choose_runtime

    folder = tmp_path_factory.mktemp("runtime")
    try:
        return choose_runtime(
            request.param, [], out=folder, secrets=[], images={}, command_line=[], note=print
        )
    except CaadError as error:
        support.lacking(str(error))


@pytest.fixture
def small_contest():
    """Four images, an attack that changes nothing, and a defense that is right on clean images."""
    support.make_dataset("data")
    support.make_entry("submissions/copy", "attack", support.COPY)
    support.make_entry("defenses/reader", "defense", support.BY_BRIGHTNESS)


@pytest.fixture
def small_disk():
    """`out` is a file system of 12 MB."""
    Path("out").mkdir()
    out = Path("out").resolve()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", out]).returncode:
        support.lacking("only root can mount a small disk")
    yield out
    subprocess.run(["umount", "--lazy", out], check=True)


@pytest.fixture
def outside_tmp():
    """A folder that an entry's private /tmp does not cover."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        body = self.server.files.get(self.path)
        self.send_response(self.server.otherwise if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    """A web server on loopback. It serves `files`, answers `otherwise`, and lists `requests`."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.otherwise = {}, [], 404
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def stripes_model(tmp_path_factory):
    """The small network with ten classes, which tells `support.stripes` apart."""
    from caadkit.training import Plan, train

    folder, plan = tmp_path_factory.mktemp("stripes"), Plan(recipe="standard", epochs=4)
    train(plan, support.stripes(300), support.stripes(3, seed=1), 10, folder, device="cpu")
    return folder


@pytest.fixture(scope="session")
def played_league(tmp_path_factory):
    folder = tmp_path_factory.mktemp("league")
    return folder, play_league(folder)


@pytest.fixture
def league(played_league, tmp_path):
    """A copy of the contest of league.py, with its results in `out`. Returns what it printed."""
    folder, output = played_league
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    return output


@pytest.fixture(scope="session")
def played_poisoners(tmp_path_factory, stripes_model):
    folder = tmp_path_factory.mktemp("poisoners")
    return folder, poisoners.play_all(stripes_model, folder)


@pytest.fixture
def poisoned(played_poisoners, tmp_path):
    """As `league`, for the contest of poisoners.py."""
    folder, output = played_poisoners
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    return output


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        support.lacking("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_page(browser):
    """Opens a file with no network. A request, a dialog or a complaint fails the test."""
    trouble, contexts = [], []

    def opened(path="out/report.html", width=1440):
        size, url = {"width": width, "height": 900}, Path(path).resolve().as_uri()
        contexts.append(browser.new_context(viewport=size, offline=True, has_touch=width < 600))
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url == url or trouble.append(asked.url))
        page.goto(url)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not trouble
