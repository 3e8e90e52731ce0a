"""Real mongod processes on loopback."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from pymongo import MongoClient
from pymongo.errors import PyMongoError

from support import wait_for


def find_mongod():
    found = os.environ.get("EBBTIDE_TEST_MONGOD") or shutil.which("mongod")
    if not found:
        reason = "no mongod on PATH or in $EBBTIDE_TEST_MONGOD (conda-forge has one: micromamba install mongodb)"
        (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(reason)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Node:
    def __init__(self, folder, name="rs", options="", address="127.0.0.1"):
        self.program, self.folder, self.port = find_mongod(), folder, free_port()
        self.options = f"--bind_ip {address} --replSet {name} {options}"
        self.host = f"{address}:{self.port}"
        folder.mkdir(parents=True)
        self.start()
        self.client = MongoClient(self.host, directConnection=True, serverSelectionTimeoutMS=500, tz_aware=True)

    def start(self):
        options = f"--port {self.port} {self.options} --nounixsocket --wiredTigerCacheSizeGB 0.25"
        options += " --setParameter=diagnosticDataCollectionEnabled=false"  # half of an idle server's work
        with (self.folder / "log").open("ab") as log:
            command = [self.program, "--dbpath", self.folder, *options.split(), "--setParameter=enableTestCommands=1"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def hello(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        with suppress(PyMongoError):
            return self.client.admin.command("hello")
        return {}

    def is_primary(self):
        return self.hello().get("isWritablePrimary")

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def frozen(self):
        """The worst outage: connections are accepted, and never answered."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@contextmanager
def replica_set(folder, size, name="rs", options="", address="127.0.0.1"):
    nodes = []
    try:
        for number in range(size):
            nodes.append(Node(folder / f"node{number}", name, options, address))
        for node in nodes:
            wait_for(node.hello, 90)
        members = [{"_id": number, "host": node.host} for number, node in enumerate(nodes)]
        settings = {"electionTimeoutMillis": 2000, "heartbeatIntervalMillis": 500}
        with MongoClient(nodes[0].host, directConnection=True) as client:
            client.admin.command("replSetInitiate", {"_id": name, "members": members, "settings": settings})
        wait_for(lambda: any(node.is_primary() for node in nodes), 90)
        wait_for(lambda: all(node.is_primary() or node.hello().get("secondary") for node in nodes), 90)
        yield nodes
    finally:
        for node in nodes:
            node.kill()
            node.client.close()


@contextmanager
def sharded_cluster(folder):
    """A mongos in front of two shards. Gives its host and a client."""
    with ExitStack() as running:
        (config,) = running.enter_context(replica_set(folder / "config", 1, "config", "--configsvr"))
        shards = {name: running.enter_context(replica_set(folder / name, 1, name, "--shardsvr"))[0] for name in "ab"}
        port, program = free_port(), Path(find_mongod()).with_name("mongos")
        options = f"--configdb config/{config.host} --bind_ip 127.0.0.1 --port {port} --nounixsocket"
        router = running.enter_context(subprocess.Popen([program, *options.split()], stdout=subprocess.DEVNULL))
        running.callback(router.kill)
        client = running.enter_context(MongoClient(f"127.0.0.1:{port}", serverSelectionTimeoutMS=90_000))
        for name, node in shards.items():
            client.admin.command("addShard", f"{name}/{node.host}", name=name)
        yield f"127.0.0.1:{port}", client
