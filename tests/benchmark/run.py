"""Trains the same sweeps in ddpipe and in PyTorch, interleaved, and prints their speeds."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import RATE, WORKLOADS

HERE = Path(__file__).parent
CORES = len(os.sched_getaffinity(0))
# Rounding parts the two sides' weights a little more at every step.
LOSS_TOLERANCE = 0.01
# ddpipe is timed from outside, by a difference, so it runs this many times the rounds to keep that steady.
LONGER = 4

PIPELINE = """format = 1
sweep.lambda = {strengths}
nodes.data = {{ use = "npz", path = "data.npz"{layout} }}
nodes.net = {{ use = "{work.model}", {size}, weights = "weights.safetensors" }}
nodes.decay = {{ use = "l2", strength = "$lambda" }}

[nodes.train]
use = "train"
data = "data"
model = "net"
regularisers = ["decay"]
epochs = {epochs}
evaluate = {evaluate}
batch_size = {work.batch}
shuffle = false
precision = "{work.precision}"
optimiser = {{ kind = "sgd", rate = {rate} }}
"""


class Unsupported(Exception):
    """The adapter can't run a workload."""


def forms(device, work):
    if work.model == "mlp":
        return ["eager+one_process", "eager", "vmap"]
    if device == "cpu":
        return ["eager", "channels_last", "channels_last+compiled"]
    if device == "rehearsal":
        return ["eager"]
    if work.precision == "mixed":
        return ["eager", "channels_last+graphs", "channels_last+compiled+graphs"]
    f32 = ["eager", "graphs", "channels_last+graphs", "compiled+graphs", "vmap+graphs"]
    return [*f32, "tf32+eager", "tf32+channels_last+compiled+graphs"]


def run_ddpipe(arguments, work, folder, rounds):
    """Returns the whole command's seconds and peak kilobytes, and the first training loss."""
    flat = work.model == "mlp"
    (folder / "sweep.toml").write_text(
        PIPELINE.format(
            work=work,
            rate=RATE,
            strengths=[work.strength(member) for member in range(work.members)],
            layout="" if flat else ', layout = "nchw"',
            size=f"hidden = [{work.width}]" if flat else f"width = {work.width}",
            epochs=rounds * work.epochs,
            evaluate=[(i + 1) * work.epochs for i in range(rounds)],
        )
    )
    device = "cpu" if arguments.device == "cpu" else "gpu"
    command = [arguments.ddpipe, "run", folder / "sweep.toml", "--device", device, "--out", folder / "out"]
    with tempfile.TemporaryDirectory() as cache, (folder / "log").open("w") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | {"DDPIPE_CACHE": cache}, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if status != 0:
        message = (folder / "log").read_text()
        if "mixed precision needs" in message:
            raise Unsupported("the adapter has no mixed precision")
        sys.exit(message)
    with (folder / "out" / "train.csv").open() as history:
        return seconds, usage.ru_maxrss, float(next(csv.DictReader(history))["train_loss"])


class Peer:
    """PyTorch in one form: on a CPU, a process for each core."""

    def __init__(self, command, form, parts):
        self.form, self.seconds = form, float("inf")
        self.processes = [
            subprocess.Popen(
                [*command, form, str(part), str(parts), str(CORES // parts)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            for part in range(parts)
        ]

    def answers(self):
        return [json.loads(process.stdout.readline()) for process in self.processes]

    def time(self):
        for process in self.processes:
            print(file=process.stdin, flush=True)
        answers = self.answers()
        self.seconds = min(self.seconds, max(answer["seconds"] for answer in answers))
        self.kilobytes = sum(answer["kilobytes"] for answer in answers)


def compare(arguments, name, folder):
    work = WORKLOADS[arguments.device][name]
    command = [sys.executable, HERE / "peer.py", arguments.device, name, folder]
    flops = json.loads(subprocess.check_output(command))["flops_per_example"]
    # This warms the caches, and meets a refusal before any peer has started.
    run_ddpipe(arguments, work, folder, 1)
    parts = min(CORES, work.members) if arguments.device == "cpu" else 1
    usual = [form for form in forms(arguments.device, work) if not (arguments.quick and "compiled" in form)]
    chosen = arguments.forms or usual
    peers = [Peer(command, form, 1 if "one_process" in form else parts) for form in chosen]
    losses = [peer.answers()[0]["loss"] for peer in peers]

    # Neither side is charged for starting: ddpipe's time is what more rounds add to one.
    short = long = float("inf")
    for _ in range(1 if arguments.quick else arguments.repeats):
        short = min(short, run_ddpipe(arguments, work, folder, 1)[0])
        seconds, kilobytes, loss = run_ddpipe(arguments, work, folder, 1 + LONGER * work.rounds)
        long = min(long, seconds)
        for peer in peers:
            peer.time()

    own = (long - short) / LONGER

    def row(form, seconds, kilobytes, its_loss):
        speed = work.examples_per_round * work.rounds / seconds
        print(
            f"{name:18} {form:36} {speed:10.0f} {speed * flops / 1e9:8.0f} {kilobytes / 1e3:7.0f} "
            f"{its_loss:8.5f} {seconds / own:6.2f}",
            flush=True,
        )

    row(f"ddpipe ({max(0, short - own / work.rounds):.2f} s to start)", own, kilobytes, loss)
    for peer, its_loss in zip(peers, losses, strict=True):
        row(f"PyTorch {peer.form}", peer.seconds, peer.kilobytes, its_loss)
        for process in peer.processes:
            process.communicate()
    return all(abs(its_loss - loss) <= LOSS_TOLERANCE * loss for its_loss in losses)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="names from workloads.py; by default, all")
    parser.add_argument("--device", choices=WORKLOADS, default="cpu")
    parser.add_argument("--ddpipe", default=HERE.parents[1] / "target" / "release" / "ddpipe")
    parser.add_argument("--forms", nargs="+", help="PyTorch's forms; by default, all")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    parser.add_argument("--quick", action="store_true", help="time once, and leave out torch.compile")
    parser.add_argument("--within", type=float, default=float("inf"), help="seconds after which to start no workload")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.within

    print(f"{'workload':18} {'trainer':36} {'examples/s':>10} {'GFLOP/s':>8} {'host MB':>7} {'loss':>8} {'ratio':>6}")
    disagreeing = []
    for name in arguments.workloads or WORKLOADS[arguments.device]:
        if time.monotonic() > deadline:
            print(f"{name:18} not measured: out of time")
            continue
        with tempfile.TemporaryDirectory() as folder:
            try:
                if not compare(arguments, name, Path(folder)):
                    disagreeing.append(name)
            except Unsupported as why:
                print(f"{name:18} not measured: {why}")
    if disagreeing:
        sys.exit(f"the losses disagree in {', '.join(disagreeing)}")


main()
