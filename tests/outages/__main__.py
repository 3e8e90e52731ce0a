"""Starts the servers and the writers, brings on the faults, and prints the verdict as JSON.

All of it runs in unnamed network namespaces, which end with their processes: one for the servers, and one for each
writer, joined to the first by a link that can be cut. The machine's own network is not touched.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import click
from pymongo.errors import PyMongoError

from ebbtide import Memory
from ebbtide.store.keys import tombstone
from outages.checking import violations

from support import WordEmbedder, wait_for
from support.mongodb import replica_set

SERVERS = "10.77.0.1"
UNSHARE = ["unshare", "--map-root-user", "--net"]


def namespace_of(process):
    return str(Path(f"/proc/{process}/ns/net").readlink())


def ip(commands, within=()):
    subprocess.run([*within, "ip", "-batch", "-"], input=commands.replace("; ", "\n"), text=True, check=True)


class Machine:
    def __init__(self, running, folder, number, uri, chance):
        self.folder, self.name, self.uri, self.chance = folder, f"machine{number}", uri, chance
        holder = running.enter_context(subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE))
        wait_for(lambda: namespace_of(holder.pid) != namespace_of("self"))
        self.within, net = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"], f"10.77.{number}"
        ip(f"link add name {self.name} type veth peer name uplink netns {holder.pid}")
        ip(f"address add {net}.1/24 dev {self.name}; link set {self.name} up")
        ip(f"address add {net}.2/24 dev uplink; link set uplink up; route add default via {net}.1", self.within)
        self.start()
        running.callback(self.kill)

    def start(self):
        arguments = self.folder, self.name, self.uri, str(self.chance.getrandbits(64))
        with (self.folder / f"{self.name}.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*self.within, sys.executable, "-m", "outages.writer", *arguments], stderr=log
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def require_alive(self):
        assert self.process.poll() is None, (self.folder / f"{self.name}.log").read_text()[-3000:]


def primary_of(nodes):
    return wait_for(lambda: next((node for node in nodes if node.is_primary()), None), 120)


# Each fault lasts for its `yield`.


def kill_writer(nodes, machine):
    machine.kill()
    machine.start()
    yield


def kill_writer_and_delete_its_cache(nodes, machine):
    machine.kill()
    shutil.rmtree(machine.folder / machine.name, ignore_errors=True)
    machine.start()
    yield


def stop_writer(nodes, machine):
    machine.process.send_signal(signal.SIGSTOP)
    yield
    machine.process.send_signal(signal.SIGCONT)


def cut_link(nodes, machine):
    ip(f"link set {machine.name} down")
    yield
    ip(f"link set {machine.name} up")


def step_down_primary(nodes, machine):
    with suppress(PyMongoError):
        primary_of(nodes).client.admin.command("replSetStepDown", 2, secondaryCatchUpPeriodSecs=1, force=True)
    yield


def kill_primary(nodes, machine):
    (node := primary_of(nodes)).kill()
    yield
    node.start()
    wait_for(lambda: node.hello().get("secondary") or node.is_primary(), 120)


def freeze_primary(nodes, machine):
    with primary_of(nodes).frozen():
        yield


def lose_majority(nodes, machine):
    primary = primary_of(nodes)
    with ExitStack() as frozen:
        for node in nodes:
            if node is not primary:
                frozen.enter_context(node.frozen())
        yield


OF_WRITERS = (kill_writer, kill_writer_and_delete_its_cache, stop_writer, cut_link)
OF_SERVERS = (step_down_primary, kill_primary, freeze_primary, lose_majority)


def read_history(folder):
    return [json.loads(line) for line in (folder / "history").read_bytes().split(b"\n")[:-1]]


def await_writes(folder, machines):
    """Until every machine has had a write acknowledged that began from now on."""
    since, waiting, rest = time.monotonic(), {machine.name for machine in machines}, b""
    with (folder / "history").open("rb") as file:
        file.seek(0, os.SEEK_END)
        while waiting:
            assert time.monotonic() < since + 120, f"{waiting} did not write again"
            for machine in machines:
                machine.require_alive()
            *lines, rest = (rest + file.read()).split(b"\n")
            for entry in (json.loads(line) for line in lines if line.startswith(b"{")):
                if entry["kind"] in ("save", "task") and entry["began"] > since:
                    waiting.discard(entry["machine"])
            time.sleep(0.05)


def judged(folder, uri, names, primary):
    history, options = read_history(folder), {"shared": uri, "embedder": WordEmbedder(), "read_only": True}
    with ExitStack() as opened:
        copies = [opened.enter_context(Memory.open(folder / name, **options)) for name in (*names, "new")]
        found = [] if len({(each.catch_up(), each.digest()) for each in copies}) == 1 else ["the digests differ"]
        found += [str(problem) for each in copies for problem in each.verify().problems]
        memory = copies[-1]
        texts = {each.id: each.text or "" for each in memory.list(status=None)}
        texts |= {task.id: task.title for task in memory.tasks.list()}
        positions = {event.ids[0]: event.position for event in memory.events(kind=("remembered", "task_added"))}
        found += violations(history, texts, positions, filter(None, texts.values()))
        keys = [key for commit in primary.client.team.commits.find().sort("_id") for key in commit["keys"]]
        owners = {int(each["id"][1:8], 16) for each in history if each["kind"] == "erase"}
        found += [f"the server has the erased key {owner}" for owner in owners if keys[owner] != tombstone(owner)]
        counts = Counter(each["kind"] for each in history) + Counter("stale" for each in history if each.get("stale"))
        by_machine = Counter(each["machine"] for each in history if each["kind"] in ("save", "task"))
        return {"violations": found[:50], "events": memory.position, "history": counts, "writes": by_machine}


def run(folder, rounds, longest, seed):
    chance, faults = random.Random(seed), Counter()
    ip(f"link set lo up; address add {SERVERS}/32 dev lo")
    (folder / "history").touch()
    with ExitStack() as running:
        nodes = running.enter_context(replica_set(folder, 3, address=SERVERS))
        uri = f"mongodb://{','.join(node.host for node in nodes)}/team?replicaSet=rs"
        machines = [Machine(running, folder, number, uri, chance) for number in (1, 2, 3)]
        await_writes(folder, machines)
        for _ in range(rounds):
            # A writer's fault and a server's come together, the one a little after the other.
            for pair in zip(chance.sample(OF_WRITERS, 4), chance.sample(OF_SERVERS, 4), strict=True):
                seconds, lasting = chance.uniform(min(3, longest), longest), []
                for fault in pair:
                    lasting.append(fault(nodes, chance.choice(machines)))
                    next(lasting[-1])
                    faults[fault.__name__] += 1
                    time.sleep(seconds / 2)
                for fault in chance.sample(lasting, 2):
                    next(fault, None)
                await_writes(folder, machines)
        (folder / "stop").touch()
        assert [machine.process.wait(120) for machine in machines] == [0, 0, 0]
        return {"faults": faults} | judged(folder, uri, [machine.name for machine in machines], primary_of(nodes))


@click.command()
@click.option("--rounds", default=1, help="Each brings on every kind of fault once.")
@click.option("--longest", default=2.0, help="Seconds that a fault may last. Writes are refused after 15.")
@click.option("--seed", default=1)
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder in which to leave the history and logs.")
@click.option("--outside", hidden=True)
def main(rounds, longest, seed, keep, outside):
    if outside in (None, namespace_of("self")):
        os.execvp(
            "unshare", [*UNSHARE, sys.executable, "-m", "outages", *sys.argv[1:], "--outside", namespace_of("self")]
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch:
        if keep:
            keep.mkdir(parents=True)
        verdict = run((keep or Path(scratch)).absolute(), rounds, longest, seed)
    click.echo(json.dumps(verdict, indent=1))
    sys.exit(bool(verdict["violations"]))


main()
