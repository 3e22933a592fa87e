"""Ten consecutive steps of a PyTorch optimiser, with every evaluation and the final weights."""

import math

import torch
from draws import Random, device_uniform
from samples import rounded, sample
from torch import nn
from torch.nn import functional as F

STEPS = 10
MEAN, DEVIATION = 120.0, 70.0


def initialise(model):
    """Checks that ddpipe's bounds are PyTorch's too, since they are taken from its layers."""
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            bound = 1 / math.sqrt(layer.weight[0].numel())
            for part, parameter in layer.named_parameters():
                assert parameter.abs().max() <= bound
                parameter.data = Random(0, f"initial {name}.{part}").symmetric(list(parameter.shape), bound)
    return model


def split(data, name):
    inputs, targets = Random(0, f"{name} inputs"), Random(0, f"{name} targets")
    shape = [data[name], *data["shape"]]
    if data.get("images"):
        return inputs.integers(shape, 256).double(), targets.integers([data[name]], data["outputs"])
    return inputs.symmetric(shape), targets.symmetric([data[name], data["outputs"]])


def augmented(x, step, places, crop):
    random = Random(0, "augment", step)
    height, width = x.shape[2:]
    images = []
    for image, place in zip(F.pad(x, [crop] * 4), places, strict=True):
        top, left = (random.below(3 * place + axis, 2 * crop + 1) for axis in (0, 1))
        image = image[:, top : top + height, left : left + width]
        images.append(image.flip(2) if random.below(3 * place + 2, 2) else image)
    return torch.stack(images)


class Dropout:
    def __init__(self, rate, masks):
        self.rate, self.masks, self.step, self.stream = rate, masks, None, 0

    def __call__(self, x):
        if self.step is None:
            return F.relu(x)
        self.stream -= 1
        keep = device_uniform(self.step, self.stream, list(x.shape)) >= self.rate
        return F.relu(x) * keep / (1 - self.rate)


def optimiser_for(groups, kind, rate, rates=None, beta1=0.9, beta2=0.999, epsilon=1e-8, **more):
    if kind == "sgd":
        return torch.optim.SGD(groups, rate, **more)
    return {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[kind](groups, rate, (beta1, beta2), epsilon, **more)


def train(data, keys, model, groups, penalty=None, update=None, dropout=None, training_loss=None):
    """`keys` are those of ddpipe's `train`; `groups` say the same to PyTorch's optimiser."""
    initialise(model)
    splits = {name: split(data, name) for name in ("train", "test")}
    normalise = (lambda x: (x - MEAN) / DEVIATION) if data.get("images") else (lambda x: x)
    optimiser = optimiser_for(groups, **keys["optimiser"])
    patience = keys.get("schedule", {}).get("steps", math.inf)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: (1 + step / patience) ** -0.5)
    if not data.get("images"):
        loss = F.mse_loss
    elif keys.get("loss") == "squared":

        def loss(output, labels):
            return F.mse_loss(output, F.one_hot(labels, data["outputs"]).double())
    else:
        loss = F.cross_entropy

    history = {}
    size = keys["batch_size"]
    for step in range(STEPS):
        epoch, batch = divmod(step, math.ceil(data["train"] / size))
        order = Random(0, "batch order", epoch).permutation(data["train"])
        places = range(batch * size, min((batch + 1) * size, data["train"]))
        rows = [order[place] if keys.get("shuffle", True) else place for place in places]
        x, y = (tensor[rows] for tensor in splits["train"])
        if "augment" in keys:
            x = augmented(x, step, places, keys["augment"]["crop"])
        if dropout:
            # ddpipe numbers the masks from the output back.
            dropout.step, dropout.stream = step, dropout.masks
        optimiser.zero_grad()
        fit = (training_loss or loss)(model.train()(normalise(x)), y)
        (fit + (penalty(normalise(x)) if penalty else 0)).backward()
        optimiser.step()
        schedule.step()
        if dropout:
            dropout.step = None
        with torch.no_grad():
            if update:
                update()
            for name, (x, y) in splits.items():
                output = model.eval()(normalise(x))
                error = (output.argmax(1) != y).double().mean() if data.get("images") else F.mse_loss(output, y)
                measures = {"loss": loss(output, y), "error": error}
                if "absolute_error" in keys.get("metrics", []):
                    measures["absolute_error"] = F.l1_loss(output, y)
                for measure, value in measures.items():
                    history.setdefault(f"{name}_{measure}", []).append(rounded(value))
            if "weight_norms" in keys.get("metrics", []):
                norms = {f"norm_{name.replace('.', '_')}": p.norm() for name, p in model.named_parameters()}
                norms["weight_norm"] = nn.utils.parameters_to_vector(model.parameters()).norm()
                norms["parameter_count"] = sum(p.numel() for p in model.parameters())
                for name, value in norms.items():
                    history.setdefault(name, []).append(rounded(value))
    keys = keys | {"steps": STEPS, "evaluate": list(range(1, STEPS + 1))}
    parameters = {name: sample(parameter, 6) for name, parameter in model.named_parameters()}
    return {"data": data, "keys": keys, "history": history, "parameters": parameters}
