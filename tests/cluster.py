"""A Ray cluster on loopback, whose workers cannot see the referee's files."""

import os
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil

from support import eventually, lacking

HEAD = "127.0.0.2"  # Ray would put the outer address in the place of 127.0.0.1.
RAY = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats"]
RAY += ["--object-store-memory=100000000"]
RAY += ["--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0"]


class Cluster:
    """The head plays nothing. `options` and `env` are for `caad run`."""

    def __init__(self, home, hidden):
        with socket.create_server((HEAD, 0)) as free:
            port = free.getsockname()[1]
        self.home, self.hidden, self.nodes = Path(home), hidden, []
        self._numbers = count(3)
        self.address = f"{HEAD}:{port}"
        self.options = ["--executor", "ray", "--address", self.address]
        self.env = {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": str(home),
        }
        head = [
            "--head",
            f"--node-ip-address={HEAD}",
            f"--port={port}",
            "--include-dashboard=false",
        ]
        self._start([*RAY, *head, "--num-cpus=0", "--num-gpus=0"], {})

    def add(self, cpus=1, gpus=0, env=None):
        covers = "".join(f"mount -t tmpfs none {shlex.quote(str(f))} && " for f in self.hidden)
        own = [f"--address={self.address}", f"--num-cpus={cpus}", f"--num-gpus={gpus}"]
        own.append(f"--node-ip-address=127.0.0.{next(self._numbers)}")
        command = ["unshare", "--mount", "sh", "-c", f'{covers}exec "$@"', "node", *RAY, *own]
        return self._start(command, {"CAAD_CACHE": str(self.home / "cache"), **(env or {})})

    def _start(self, command, env):
        log = self.home / f"{secrets.token_hex(4)}.log"
        with log.open("w") as file:
            node = psutil.Popen(
                command, env=os.environ | self.env | env | {"PYTHONUNBUFFERED": "1"},
                cwd=self.home, stdout=file, stderr=file, start_new_session=True,
            )  # fmt: skip
        started = eventually(lambda: "runtime started" in log.read_text() or node.poll(), 90)
        assert started is True, log.read_text()
        self.nodes.append(node)
        return node

    def kill(self, node):
        """As a power cut would: all of its processes, with no chance to say anything."""
        self.nodes.remove(node)
        for process in [node, *node.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.wait()

    def left_on_nodes(self):
        return [path for path in self.home.glob("cache/ray/*") if path.is_dir()]


@contextmanager
def open_cluster(*hidden):
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        lacking("only root can hide the referee's files from a node")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:  # A short path, for Ray's sockets.
        cluster = Cluster(home, hidden)
        try:
            yield cluster
        finally:
            for node in cluster.nodes[::-1]:
                cluster.kill(node)
