"""The sweeps that both sides train."""

from dataclasses import dataclass

RATE = 0.01


@dataclass(frozen=True)
class Workload:
    """A round is `epochs` of training, then an evaluation of the training and test splits."""

    model: str
    width: int
    shape: tuple[int, ...]
    batch: int
    train_batches: int
    test_batches: int
    members: int
    rounds: int
    epochs: int = 1
    precision: str = "f32"

    @property
    def outputs(self):
        return 1 if self.model == "mlp" else 10

    @property
    def examples_per_round(self):
        return self.members * self.epochs * self.train_batches * self.batch

    def strength(self, member):
        return 0.01 * (member + 1) / self.members


CIFAR, DIGITS = (3, 32, 32), (1, 8, 8)

CPU = {
    "cnn5-8": Workload("cnn5", 8, CIFAR, 128, 10, 2, 4, 2),
    "cnn5-16": Workload("cnn5", 16, CIFAR, 128, 10, 2, 4, 1),
    "cnn5-64": Workload("cnn5", 64, CIFAR, 128, 5, 1, 2, 1),
    "resnet18-16": Workload("resnet18", 16, CIFAR, 128, 5, 1, 4, 1),
    "cnn5-8-small": Workload("cnn5", 8, DIGITS, 64, 16, 12, 4, 20),
    "cnn5-16-small": Workload("cnn5", 16, DIGITS, 64, 16, 12, 4, 10),
    "cnn5-64-small": Workload("cnn5", 64, DIGITS, 64, 16, 12, 4, 1),
    "resnet18-16-small": Workload("resnet18", 16, DIGITS, 64, 16, 12, 4, 3),
    "fig3": Workload("mlp", 250, (50,), 100, 1, 50, 50, 1, epochs=1000),
    "one-network": Workload("cnn5", 32, CIFAR, 128, 10, 2, 1, 1),
    "cnn5-24-odd": Workload("cnn5", 24, (3, 20, 20), 200, 5, 1, 4, 2),
    "resnet18-28-odd": Workload("resnet18", 28, (1, 18, 18), 72, 6, 2, 4, 1),
    # Sizes that no kernel was tuned on.
    "cnn5-11-odd": Workload("cnn5", 11, (1, 28, 28), 50, 25, 5, 4, 2),
    "cnn5-20-odd": Workload("cnn5", 20, (3, 44, 44), 36, 12, 3, 4, 1),
    "resnet18-10-odd": Workload("resnet18", 10, (3, 24, 24), 100, 10, 2, 4, 1),
    "resnet18-22-odd": Workload("resnet18", 22, (3, 26, 26), 90, 5, 1, 4, 1),
}

GPU = {
    "cnn5-8": Workload("cnn5", 8, CIFAR, 128, 25, 5, 32, 1),
    "cnn5-16": Workload("cnn5", 16, CIFAR, 128, 25, 5, 32, 1),
    "cnn5-64": Workload("cnn5", 64, CIFAR, 128, 25, 5, 8, 1),
    "resnet18-64": Workload("resnet18", 64, CIFAR, 128, 25, 5, 4, 1),
    "cnn5-64-mixed": Workload("cnn5", 64, CIFAR, 128, 25, 5, 8, 1, precision="mixed"),
    "resnet18-64-mixed": Workload("resnet18", 64, CIFAR, 128, 25, 5, 4, 1, precision="mixed"),
}

# For trying the benchmark with no GPU: ddpipe on a software adapter, and PyTorch on the CPU.
REHEARSAL = {
    "cnn5-2": Workload("cnn5", 2, DIGITS, 16, 4, 1, 2, 1),
    "cnn5-2-mixed": Workload("cnn5", 2, DIGITS, 16, 4, 1, 2, 1, precision="mixed"),
}

WORKLOADS = {"cpu": CPU, "gpu": GPU, "rehearsal": REHEARSAL}
