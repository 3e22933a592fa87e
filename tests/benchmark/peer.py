"""The PyTorch side: `peer.py DEVICE WORKLOAD FOLDER [FORM PART PARTS THREADS]`.

With no form, it writes the data and initial weights. With one, it trains its part of the sweep
for a round, to warm up, and reports the loss. Then it times the workload for each line of input.
"""

import copy
import fcntl
import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode
from workloads import RATE, WORKLOADS

sys.path.append(str(Path(__file__).parents[1] / "reference"))
from networks import Cnn5, Mlp, Resnet18

STREAMS = 8

work, folder = WORKLOADS[sys.argv[1]][sys.argv[2]], Path(sys.argv[3])
device = "cuda" if sys.argv[1] == "gpu" else "cpu"
loss_of = F.mse_loss if work.model == "mlp" else F.cross_entropy


def network():
    return {"cnn5": Cnn5, "resnet18": Resnet18, "mlp": Mlp}[work.model](work.shape[0], work.width, work.outputs)


def report(**facts):
    print(json.dumps(facts), flush=True)


def write_inputs():
    torch.manual_seed(0)
    arrays = {}
    for split, batches in ("train", work.train_batches), ("test", work.test_batches):
        x = torch.randn(batches * work.batch, *work.shape)
        y = x[:, :1] if work.model == "mlp" else x.flatten(1)[:, : work.outputs].argmax(1)
        arrays |= {f"x_{split}": x.numpy(), f"y_{split}": y.numpy()}
    np.savez(folder / "data.npz", **arrays)
    model = network()
    save_file(model.state_dict(), folder / "weights.safetensors")
    with FlopCounterMode(display=False) as forward:
        output = model(x[:2])
    with FlopCounterMode(display=False) as backward:
        output.sum().backward()
    evaluated = (work.train_batches + work.test_batches) / (work.train_batches * work.epochs)
    report(flops_per_example=(forward.get_total_flops() * (1 + evaluated) + backward.get_total_flops()) / 2)


def measures(output, y):
    loss = loss_of(output, y)
    return torch.stack([loss, loss if work.model == "mlp" else (output.argmax(1) != y).float().mean()])


class Single:
    """One member."""

    def __init__(self, model, member):
        self.model = model
        self.state = list(model.state_dict().values())
        self.optimiser = torch.optim.SGD(model.parameters(), RATE, weight_decay=work.strength(member), fused=True)
        # A low scale, since a skipped step would part its loss from ddpipe's.
        self.scaler = torch.amp.GradScaler(device, init_scale=1024, enabled=work.precision == "mixed")
        self.totals = torch.zeros(1, 2, device=device)

    def forward(self, x):
        return self.model(x)

    def output(self, x):
        if work.precision == "f32":
            return self.forward(x)
        # CUDA graphs can't use autocast's cache.
        with torch.autocast(device, torch.float16, cache_enabled=False):
            return self.forward(x).float()

    def step(self, x, y):
        self.optimiser.zero_grad()
        self.scaler.scale(loss_of(self.output(x), y)).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()

    @torch.no_grad()
    def evaluate(self, x, y):
        self.totals += measures(self.output(x), y)


class Stacked:
    """All members at once, through vmap."""

    def __init__(self, model, members):
        self.model = model
        self.parameters, self.buffers = torch.func.stack_module_state([model] * len(members))
        self.state = [*self.parameters.values(), *self.buffers.values()]
        keep = torch.tensor([1 - RATE * work.strength(member) for member in members], device=device)
        self.keep = [keep.view(-1, *[1] * (p.dim() - 1)) for p in self.parameters.values()]
        self.totals = torch.zeros(len(members), 2, device=device)

    def forward(self, x):
        return torch.vmap(lambda *state: torch.func.functional_call(self.model, state, x))(
            self.parameters, self.buffers
        )

    def step(self, x, y):
        parameters = list(self.parameters.values())
        gradients = torch.autograd.grad(
            torch.vmap(lambda output: loss_of(output, y))(self.forward(x)).sum(), parameters
        )
        with torch.no_grad():
            torch._foreach_mul_(parameters, self.keep)
            torch._foreach_add_(parameters, gradients, alpha=-RATE)

    @torch.no_grad()
    def evaluate(self, x, y):
        self.totals += torch.vmap(lambda output: measures(output, y))(self.forward(x))


def warm_up(trainer, x, y, then=lambda name: None):
    """Runs each method once, and leaves the weights as they were."""
    start = [tensor.clone() for tensor in trainer.state]
    for name in ("step", "evaluate"):
        trainer.model.train(name == "step")
        getattr(trainer, name)(x, y)
        then(name)
    with torch.no_grad():
        torch._foreach_copy_(trainer.state, start)


def capture(trainer, x, y, stream, pool):
    """Turns a trainer's methods into CUDA graphs. Those that share a stream can share memory."""
    x, y = x.clone(), y.clone()

    def record(name):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, stream):
            getattr(trainer, name)(x, y)

        def replay(new_x, new_y):
            with torch.cuda.stream(stream):
                x.copy_(new_x)
                y.copy_(new_y)
                graph.replay()

        setattr(trainer, name, replay)

    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        warm_up(trainer, x, y, record)
    torch.cuda.synchronize()


def one_round(trainers, splits, together):
    """Returns the first member's training loss. `together` interleaves the members' streams."""
    losses = []
    for group in [trainers] if together else [[trainer] for trainer in trainers]:
        for name, batches in ("step", splits[0] * work.epochs), ("evaluate", splits[0]), ("evaluate", splits[1]):
            for trainer in group:
                trainer.model.train(name == "step")
                trainer.totals.zero_()
            synchronise()
            for x, y in batches:
                for trainer in group:
                    getattr(trainer, name)(x, y)
            synchronise()
            if name == "evaluate":
                losses.append(group[0].totals[0, 0].item() / len(batches))
    return losses[0]


def synchronise():
    if device == "cuda":
        torch.cuda.synchronize()


def serve(form, part, parts, threads):
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = "tf32" in form
    layout = torch.channels_last if "channels_last" in form else torch.contiguous_format
    data = {name: torch.from_numpy(array).to(device) for name, array in np.load(folder / "data.npz").items()}
    splits = []
    for split in ("train", "test"):
        x, y = data[f"x_{split}"].to(memory_format=layout), data[f"y_{split}"]
        splits.append(list(zip(x.split(work.batch), y.split(work.batch), strict=True)))
    model = network().to(device, memory_format=layout)
    model.load_state_dict(load_file(folder / "weights.safetensors"))
    members = range(part, work.members, parts)
    trainers = [Stacked(model, members)] if "vmap" in form else [Single(copy.deepcopy(model), m) for m in members]
    # Forms compile side by side, but cuDNN times its algorithms with the device to itself.
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        warm_up(trainers[0], *splits[0][0])
    lanes = [(torch.cuda.Stream(), torch.cuda.graph_pool_handle()) for _ in range(STREAMS) if "graphs" in form]
    for place, trainer in enumerate(trainers):
        if "compiled" in form:
            trainer.forward = torch.compile(trainer.model)
        if "graphs" in form:
            capture(trainer, *splits[0][0], *lanes[place % STREAMS])

    report(loss=one_round(trainers, splits, "graphs" in form))
    for _ in sys.stdin:
        started = time.perf_counter()
        for _ in range(work.rounds):
            one_round(trainers, splits, "graphs" in form)
        report(seconds=time.perf_counter() - started, kilobytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


if len(sys.argv) == 4:
    write_inputs()
else:
    serve(sys.argv[4].split("+"), *map(int, sys.argv[5:]))
