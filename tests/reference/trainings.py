"""Ten consecutive steps of torch.optim.SGD, with every evaluation and the final weights."""

import math
from functools import partial

import torch
from draws import Random, device_uniform
from networks import Cnn5, EveryLayer, Mlp, Resnet18, SmallCnn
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


def node(kind, **keys):
    return {"node": kind, "kind": kind, "keys": keys}


def decayed(model, strength):
    return [{"params": model.parameters(), "weight_decay": strength}]


def sgd(rate, **more):
    return {"kind": "sgd", "rate": rate, **more}


def cnn5():
    data = {"shape": [3, 17, 19], "train": 47, "test": 70, "outputs": 7, "images": True}
    model = Cnn5(3, 5, 7)
    keys = {
        "model": node("cnn5", width=5),
        "regularisers": [node("l2", strength=0.05)],
        "batch_size": 18,
        "optimiser": sgd(0.01, momentum=0.9),
        "schedule": {"kind": "inverse_sqrt", "steps": 4},
        "augment": {"crop": 2, "flip": True},
    }
    return train(data, keys, model, decayed(model, 0.05))


def cnn5_dropout():
    data = {"shape": [1, 8, 8], "train": 30, "test": 9, "outputs": 4, "images": True}
    dropout = Dropout(0.25, masks=4)
    model = Cnn5(1, 3, 4, dropout)
    keys = {
        "model": node("cnn5", width=3),
        "regularisers": [node("dropout", rate=0.25)],
        "batch_size": 19,
        "optimiser": sgd(0.02),
        "loss": "squared",
    }
    return train(data, keys, model, model.parameters(), dropout=dropout)


def resnet18():
    data = {"shape": [3, 13, 10], "train": 41, "test": 11, "outputs": 5, "images": True}
    model = Resnet18(3, 3, 5)
    keys = {
        "model": node("resnet18", width=3),
        "regularisers": [node("l2", strength=0.01)],
        "batch_size": 22,
        "optimiser": sgd(0.01),
        "shuffle": False,
    }
    return train(data, keys, model, decayed(model, 0.01))


def per_layer():
    data = {"shape": [11], "train": 25, "test": 130, "outputs": 2}
    model = Mlp(11, 37, 2)
    keys = {
        "model": node("mlp", hidden=[37]),
        "regularisers": [node("l2", strength=0.1, parameters="fc1.*"), node("l2", strength=0.5, parameters="fc2.*")],
        "batch_size": 1000,
        "optimiser": sgd(0.1, rates=[{"parameters": "fc1.*", "rate": 0.03}]),
        "metrics": ["absolute_error"],
    }
    groups = [{"params": model.fc1.parameters(), "weight_decay": 0.1, "lr": 0.03}, *decayed(model.fc2, 0.5)]
    return train(data, keys, model, groups)


def adam():
    data = {"shape": [1, 3, 3], "train": 31, "test": 7, "outputs": 3, "images": True}
    model = Mlp(9, 13, 3)
    keys = {
        "model": node("mlp", hidden=[13]),
        "regularisers": [node("l2", strength=0.1)],
        "batch_size": 12,
        "optimiser": {"kind": "adam", "rate": 0.01},
        "metrics": ["weight_norm", "weight_norms", "parameter_count"],
    }
    return train(data, keys, model, decayed(model, 0.1))


def adamw():
    data = {"shape": [4], "train": 20, "test": 7, "outputs": 3}
    model = Mlp(4, 9, 3)
    optimiser = {"kind": "adamw", "rate": 0.02, "beta1": 0.8, "beta2": 0.9, "epsilon": 1e-3, "weight_decay": 2}
    keys = {"model": node("mlp", hidden=[9]), "batch_size": 8, "optimiser": optimiser}
    return train(data, keys | {"schedule": {"kind": "inverse_sqrt", "steps": 2}}, model, model.parameters())


def layer(kind, **keys):
    return {"kind": kind, **keys}


def layers():
    data = {"shape": [2, 21, 25], "train": 29, "test": 9, "outputs": 3, "images": True}
    dropout = Dropout(0.3, masks=1)
    model = EveryLayer(dropout)
    widening = [layer("conv", channels=6, stride=2), layer("sigmoid")]
    listed = [
        layer("conv", channels=4, kernel=5, padding=0, name="stem"),
        layer("average_pool"),
        layer("residual", layers=[layer("conv", channels=4, bias=False), layer("batch_norm"), layer("tanh")]),
        layer("residual", layers=widening, shortcut=[layer("average_pool"), layer("conv", channels=6, kernel=1)]),
        layer("conv", channels=5, kernel=2),
        layer("max_pool"),
        layer("global_average_pool"),
        layer("linear", outputs=7),
        layer("relu"),
        layer("dropout", rate=0.3),
        layer("linear"),
    ]
    keys = {"model": node("layers", layers=listed), "batch_size": 12, "optimiser": sgd(0.2, momentum=0.5)}
    return train(data, keys, model, model.parameters(), dropout=dropout)


def regularised(regulariser, optimiser=None, groups=nn.Module.parameters, penalty=None, **more):
    """Trains a small network with batch norm. `groups` and `penalty` are functions of that."""
    data = {"shape": [2, 5, 6], "train": 27, "test": 8, "outputs": 4, "images": True}
    model = SmallCnn()
    listed = [
        layer("conv", channels=5, padding=2, bias=False),
        layer("batch_norm"),
        layer("relu"),
        layer("global_max_pool"),
        layer("flatten"),
        layer("linear"),
    ]
    keys = {
        "model": node("layers", layers=listed),
        "regularisers": [regulariser],
        "batch_size": 10,
        "optimiser": optimiser or sgd(0.05, momentum=0.9),
        "schedule": {"kind": "inverse_sqrt", "steps": 3},
    }
    return train(data, keys, model, groups(model), penalty and (lambda _: penalty(model)), **more)


def decaying(strength, *names):
    return lambda model: [
        {"params": parameter, "weight_decay": strength * (name in names)}
        for name, parameter in model.named_parameters()
    ]


def l1():
    def penalty(model):
        return 0.03 * sum(weights.abs().sum() for weights in (model.conv1.weight, model.bn1.weight, model.fc1.weight))

    return regularised(node("l1", strength=0.03, exempt=["biases"]), penalty=penalty)


def l2_with_exemptions():
    l2 = node("l2", strength=0.3, exempt=["batch_norm"])
    return regularised(l2, groups=decaying(0.3, "conv1.weight", "fc1.weight", "fc1.bias"))


def decoupled_decay():
    """PyTorch's AdamW, against ddpipe's Adam with the regulariser."""
    decay = node("decoupled_decay", strength=3, exempt=["biases", "batch_norm"])
    case = regularised(decay, {"kind": "adamw", "rate": 0.02}, decaying(3, "conv1.weight", "fc1.weight"))
    case["keys"]["optimiser"]["kind"] = "adam"
    return case


def label_smoothing():
    smoothed = partial(F.cross_entropy, label_smoothing=0.3)
    return regularised(node("label_smoothing", strength=0.3), training_loss=smoothed)


def every_effect():
    """The PyTorch side of the tests' `every_effect` regulariser."""
    data = {"shape": [6], "train": 23, "test": 5, "outputs": 3}
    model = initialise(Mlp(6, 9, 3))
    start = model.fc2.weight.detach().clone()

    def penalty(x):
        coupling = model.fc1.bias.sum() * model.fc2.bias.sum()
        return 0.1 * F.relu(model.fc1(x)).sum(1).mean() + (model.fc2.weight - start).square().sum() + 0.2 * coupling

    def update():
        model.fc1.weight.mul_((0.5 / model.fc1.weight.norm(dim=1, keepdim=True)).clamp(max=1))
        model.fc2.bias.add_(0.01 * model.fc1.weight.sum())

    keys = {
        "model": node("mlp", hidden=[9]),
        "regularisers": [node("every_effect")],
        "batch_size": 11,
        "optimiser": sgd(0.1, momentum=0.5),
    }
    return train(data, keys, model, model.parameters(), penalty, update)


def group_lasso():
    data = {"shape": [5], "train": 21, "test": 8, "outputs": 2}
    model = Mlp(5, 7, 2)

    def penalty(_):
        return 0.05 * sum(layer.weight.norm(dim=1).sum() for layer in (model.fc1, model.fc2))

    return train(data, {"batch_size": 8, "optimiser": sgd(0.1)}, model, model.parameters(), penalty)


def max_norm():
    """The limit catches some rows and not others, and a row has more columns than a kernel has threads."""
    data = {"shape": [1, 8, 8], "train": 30, "test": 9, "outputs": 4, "images": True}
    model = Cnn5(1, 3, 4)

    def update():
        for layer in (model.conv1, model.conv2, model.conv3, model.conv4, model.fc):
            layer.weight.copy_(layer.weight.renorm(2, 0, 0.58))

    keys = {
        "model": node("cnn5", width=3),
        "regularisers": [node("max_norm", limit=0.58, parameters=["conv*.weight", "fc.weight"])],
        "batch_size": 19,
        "optimiser": sgd(0.05, momentum=0.5),
    }
    return train(data, keys, model, model.parameters(), update=update)


def jacobian():
    data = {"shape": [2, 8, 9], "train": 3, "test": 1, "outputs": 2}
    model = initialise(Cnn5(2, 2, 2)).eval()
    outputs = model(split(data, "train")[0]).flatten()
    rows = [torch.autograd.grad(output, list(model.parameters()), retain_graph=True) for output in outputs]
    columns = zip(model.named_parameters(), zip(*rows, strict=True), strict=True)
    return {"data": data, "jacobian": {name: sample(torch.stack(parts), 8) for (name, _), parts in columns}}


def cases():
    basic = cnn5, cnn5_dropout, resnet18, per_layer, adam, adamw, every_effect
    chosen = layers, l1, l2_with_exemptions, decoupled_decay, label_smoothing, max_norm
    return {case.__name__: case() for case in basic + chosen}
