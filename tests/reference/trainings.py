"""The trainings that ddpipe is compared with, each as ddpipe's keys and as PyTorch's objects."""

from functools import partial

import torch
from networks import Cnn5, EveryLayer, Mlp, Resnet18, SmallCnn
from samples import sample
from torch import nn
from torch.nn import functional as F
from trainer import Dropout, initialise, split, train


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
