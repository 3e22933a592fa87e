def rounded(number):
    return float(f"{float(number):.9g}")


def sample(tensor, most=24):
    """A few evenly spread entries, and a norm that covers the rest."""
    flat = tensor.detach().flatten()
    stride = len(flat) // most | 1
    return {"stride": stride, "values": [rounded(v) for v in flat[::stride]], "norm": rounded(flat.norm())}
