"""Times every command on every shipped pipeline, at one size and at ten times that.

Pipelines that train or simulate for long are cut in another dimension, so that overheads are what shows.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMANDS = {
    "check": ["check"],
    "dry run": ["run", "--device", "cpu", "--dry-run"],
    "run": ["run", "--device", "cpu"],
    "rerun": ["run", "--device", "cpu"],
    "plot": ["plot", "--device", "cpu"],
    "store": ["store"],
}
TINY_NET = 'nodes.net={ use = "mlp", hidden = [4] }'
ONE_EPOCH = "vars.epochs=1"


def seeds(count):
    return f"sweep.seed={{ range = [1, {count}] }}"


def longer_csv(folder, copies):
    """The sample's rows in random order, with a header."""
    lines = (ROOT / "pipelines/data/sample.csv").read_text().splitlines()
    header, *rows = lines[next(i for i, line in enumerate(lines) if line.startswith("id")) :]
    path = folder / "rows.csv"
    with path.open("w") as file:
        print(header, file=file)
        for _ in range(copies):
            print(*random.Random(0).sample(rows, len(rows)), sep="\n", file=file)
    return path


def cases(k, folder, cifar):
    """Yields a pipeline, what is multiplied by k, and the settings."""
    one_evaluation = ["nodes.train.epochs=2", "nodes.train.evaluate=[2]"]
    ten_steps = ["nodes.train.steps=10", "nodes.train.evaluate=[10]"]
    small_features = ["vars.d=12", "vars.n=20"]
    yield "fig1", "points", [ONE_EPOCH, seeds(5 * k)]
    yield "fig1", "epochs", [TINY_NET, f"vars.epochs={200 * k}", seeds(2)]
    yield "fig2", "points", [f"sweep.lambda.points={161 * k}"]
    yield "fig3", "points", ["vars.steps=2", seeds(10 * k), "nodes.data.test_size=100"]
    yield "fig3", "steps", [TINY_NET, f"vars.steps={1000 * k}", seeds(1)]
    yield "fig4", "points", [ONE_EPOCH, seeds(3 * k)]
    yield "fig5", "points", [ONE_EPOCH, seeds(5 * k)]
    yield "fig5", "epochs", [TINY_NET, f"vars.epochs={200 * k}", seeds(2)]
    yield "fig6", "points", [ONE_EPOCH, seeds(5 * k)]
    yield "fig7", "points", [seeds(5 * k)]
    yield "fig7", "steps", [f"vars.steps={100 * k}"]
    yield "width_wise", "points", [ONE_EPOCH, seeds(10 * k)]
    yield "sample_wise", "points", [*ten_steps, seeds(40 * k)]
    yield "bias_variance", "points", [ONE_EPOCH, seeds(20 * k)]
    yield "own_data", "points", [*one_evaluation, seeds(16 * k)]
    few = ["sweep.width=[1, 2, 3]", "sweep.lambda=[0]", seeds(2)]
    yield "own_data", "rows", [*one_evaluation, *few, f"nodes.examples.path={longer_csv(folder, 200 * k)}"]
    yield "eliminate", "points", [*ten_steps, TINY_NET, seeds(5 * k)]
    yield "linear_theory", "points", [seeds(500 * k)]
    yield "linear_theory", "rows", [f"vars.n={1000 * k}"]
    yield "multiple_descent", "points", [*small_features, seeds(10 * k), f"sweep.size.points={700 * k}"]
    # A node has at most 100,000 points.
    yield "count_descents", "points", [*small_features, seeds(80 * k)]
    if cifar:
        images = (
            f'nodes.images={{ use = "cifar10", path = "{cifar}", train_size = {5000 * k}, test_size = {1000 * k} }}'
        )
        panels = 'nodes.fig1.panels=[{ table = "final", x = "1/lambda" }]'
        yield (
            "fig1",
            "images",
            [images, panels, "vars.width=4", ONE_EPOCH, "sweep.lambda=[0.1, 0.01, 0.001]", seeds(2)],
        )


def measure(ddpipe, pipeline, settings):
    """Returns each command's processor seconds and peak megabytes, with a store that starts empty."""
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        for command in COMMANDS.values():
            if command != ["store"]:
                command = [*command, ROOT / "pipelines" / f"{pipeline}.toml", *(f"--set={s}" for s in settings)]
            environment = os.environ | {"DDPIPE_CACHE": f"{folder}/store"}
            with tempfile.TemporaryFile("w+") as log:
                process = subprocess.Popen([ddpipe, *command], cwd=folder, env=environment, stdout=log, stderr=log)
                _, status, usage = os.wait4(process.pid, 0)
                if status != 0:
                    log.seek(0)
                    sys.exit(log.read())
            costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3))
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="pipelines or dimensions, such as fig2 or rows; by default, all")
    parser.add_argument("--ddpipe", type=Path, default=ROOT / "target/release/ddpipe")
    parser.add_argument("--cifar", type=Path, help="a copy of CIFAR-10, without which images aren't timed")
    arguments = parser.parse_args()
    ddpipe, cifar = arguments.ddpipe.resolve(), arguments.cifar and arguments.cifar.resolve()

    print("Processor seconds, and peak MB over all commands, at 1× → 10×.\n")
    print("| pipeline | 10× the |", " | ".join(COMMANDS), "| MB |\n" + "|---" * (len(COMMANDS) + 3) + "|")
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as ten:
        sizes = zip(cases(1, Path(one), cifar), cases(10, Path(ten), cifar), strict=True)
        for (pipeline, dimension, few), (_, _, many) in sizes:
            if not arguments.names or {pipeline, dimension} & set(arguments.names):
                small, large = measure(ddpipe, pipeline, few), measure(ddpipe, pipeline, many)
                cells = [f"{a:.2f} → {b:.2f}" for (a, _), (b, _) in zip(small, large, strict=True)]
                cells.append(" → ".join(f"{max(peak for _, peak in costs):.0f}" for costs in (small, large)))
                print(f"| `{pipeline}` | {dimension} |", " | ".join(cells), "|", flush=True)


main()
