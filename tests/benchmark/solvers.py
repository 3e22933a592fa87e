"""Runs the same ridge and random-feature simulations in ddpipe and in NumPy: `solvers.py [DDPIPE]`.

Both sides draw their data, share work along the sweep, and use every core. ddpipe's time is the
whole command's; NumPy's leaves out its start.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
# On some processors with AVX-512, OpenBLAS falls back to kernels of half the speed.
if "avx512vl" in Path("/proc/cpuinfo").read_text():
    os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
import numpy as np

SEEDS, REPEATS = 8, 3
LAMBDAS = np.geomspace(1e-3, 1, 50)
BLOCK = 256
SCALES = [9, 1, 0.1, 0.1, 0.1]
# Sizes that nothing was tuned on.
UNTUNED_RIDGES = [(3100, 1700), (900, 7000), (70000, 90)]
UNTUNED_FEATURES = [("d = 130, n = 1700, 9 sizes", 130, 1700, [0.25 * i for i in range(1, 10)], LAMBDAS[:1])]
# The two sides draw different data.
RISK_TOLERANCE = 0.1

RIDGE = """sweep.lambda = {lambdas}
nodes.fit = {{ use = "ridge_fit", data = "data", lambda = "$lambda" }}
[nodes.data]
use = "gaussian_linear"
train_size = {n}
deviations = {{ linear = [1, 1], points = {d} }}
coefficients = {{ linear = [1, 1], points = {d} }}
noise = 1
seed = "$seed"
"""

FEATURES = """sweep.ratio = {ratios}
[nodes.fit]
use = "mrf_simulation"
dim = {dim}
samples_over_dim = {samples_over_dim}
features_over_samples = "$ratio"
lambdas = {lambdas}
noise = 0.1
blocks = [
  {{ activation = "relu", input_scale = 9 }},
  {{ activation = "relu" }},
  {{ activation = "relu", input_scale = 0.1, share = 3 }},
]
seed = "$seed"
"""


def generator(seed):
    """NumPy's fastest."""
    return np.random.Generator(np.random.SFC64(seed))


def shifted_solutions(gram, b, shifts):
    if len(shifts) == 1:
        return np.linalg.solve(gram + shifts[0] * np.eye(len(b)), b)[:, None]
    values, vectors = np.linalg.eigh(gram)
    return vectors @ ((vectors.T @ b)[:, None] / (values[:, None] + shifts))


def ridge(n, d, seed):
    random = generator(seed)
    truth, x = np.ones(d), random.standard_normal((n + 1000, d))
    y = x @ truth + random.standard_normal(len(x))
    if n >= d:
        fitted = shifted_solutions(x[:n].T @ x[:n], x[:n].T @ y[:n], n * LAMBDAS)
    else:
        fitted = x[:n].T @ shifted_solutions(x[:n] @ x[:n].T, y[:n], n * LAMBDAS)
    residuals = fitted.T @ x.T
    residuals -= y
    errors = [np.vecdot(part, part) / part.shape[1] for part in np.hsplit(residuals, [n])]
    return ((fitted - truth[:, None]) ** 2).sum(0), *errors


def features(dim, samples, ratios, lambdas, seed):
    random = generator(seed)

    def directions(count):
        points = random.standard_normal((count, dim))
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    x, weights = directions(samples) * dim**0.5, directions(round(ratios[-1] * samples))
    y = x[:, 0] + 0.1 * random.standard_normal(samples)
    # With the blocks interleaved, each smaller model is a prefix of the largest.
    scales = np.resize(SCALES, len(weights))
    z = x @ (weights * scales[:, None]).T
    np.maximum(z, 0, out=z)
    fits, gram, summed = [], np.zeros((samples, samples)), 0
    for count in (round(ratio * samples) for ratio in ratios):
        used = z[:, :count]
        if count <= samples:
            fitted = shifted_solutions(used.T @ used, used.T @ y, dim * lambdas)
        else:
            gram += used[:, summed:] @ used[:, summed:].T
            fitted, summed = used.T @ shifted_solutions(gram, y, dim * lambdas), count
        fits.append(np.pad(fitted, ((0, len(weights) - count), (0, 0))))
    scaled = np.hstack(fits) * scales[:, None]
    risks = 1 - weights[:, 0] @ scaled
    # ReLU's kernel is symmetric, and its blocks fit in cache.
    for i in range(0, len(weights), BLOCK):
        for k in range(0, i + 1, BLOCK):
            cosines = (weights[i : i + BLOCK] @ weights[k : k + BLOCK].T).clip(-1, 1)
            kernel = np.sqrt(1 - cosines**2) + np.arccos(-cosines) * cosines
            sums = (scaled[i : i + BLOCK] * (kernel @ scaled[k : k + BLOCK])).sum(0)
            risks += sums / (2 * np.pi if i == k else np.pi)
    return (risks,)


def cases():
    for n, d in (2000, 1000), (500, 3000), (20000, 200), *UNTUNED_RIDGES:
        yield f"ridge {n}×{d}, 50 λ", RIDGE.format(lambdas=LAMBDAS.tolist(), n=n, d=d), partial(ridge, n, d)
    sizes = [round(0.3 * i, 1) for i in range(1, 21)]
    tuned = ("20 sizes", sizes, LAMBDAS[:1]), ("50 λ", [3], LAMBDAS), ("1 fit", [3], LAMBDAS[:1])
    for name, dim, n, ratios, lambdas in [(name, 300, 1000, *sweep) for name, *sweep in tuned] + UNTUNED_FEATURES:
        pipeline = FEATURES.format(ratios=ratios, lambdas=lambdas.tolist(), dim=dim, samples_over_dim=n / dim)
        yield f"random features, {name}", pipeline, partial(features, dim, n, ratios, lambdas)


def run_ddpipe(executable, pipeline):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "p.toml").write_text(f"format = 1\nsweep.seed = {list(range(SEEDS))}\n{pipeline}")
        environment = os.environ | {"DDPIPE_CACHE": f"{folder}/store"}
        started = time.perf_counter()
        subprocess.run([executable, "run", "p.toml"], cwd=folder, env=environment, check=True, capture_output=True)
        seconds = time.perf_counter() - started
        with Path(folder, "out/p/fit.csv").open() as table:
            return seconds, np.mean([float(row["excess_risk"]) for row in csv.DictReader(table)])


def main():
    executable = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[2] / "target/release/ddpipe").resolve()
    print(f"{'simulation':44} {'ddpipe s':>8} {'NumPy s':>8} {'ratio':>6}   mean excess risks")
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for name, pipeline, simulate in cases():
            own = peer = float("inf")
            for _ in range(REPEATS):
                seconds, own_risk = run_ddpipe(executable, pipeline)
                started = time.perf_counter()
                peer_risk = np.mean([result[0] for result in pool.map(simulate, range(SEEDS))])
                own, peer = min(own, seconds), min(peer, time.perf_counter() - started)
            print(f"{name:44} {own:8.2f} {peer:8.2f} {peer / own:6.2f}   {own_risk:.4g} {peer_risk:.4g}", flush=True)
            if abs(own_risk - peer_risk) > RISK_TOLERANCE * peer_risk:
                sys.exit("the risks disagree")


if __name__ == "__main__":
    main()
