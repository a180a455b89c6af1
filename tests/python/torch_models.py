"""Small models, and the comparison with PyTorch that the tests share."""

import pytest

torch = pytest.importorskip(
    "torch", reason="PyTorch is not installed: `scripts/test torch` and scripts/test-python install it"
)
nn, F = torch.nn, torch.nn.functional


class Net(nn.Module):
    """Runs `body(self, *inputs)`, with two convolutions and their norms, and any other attributes given."""

    def __init__(self, body, **more):
        super().__init__()
        self.a, self.b = nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 4, 1, bias=False)
        self.na, self.nb = nn.BatchNorm2d(4), nn.BatchNorm2d(4)
        self.relu, self.body = nn.ReLU(inplace=True), body
        for name, value in more.items():
            setattr(self, name, value)

    def forward(self, *inputs):
        return self.body(self, *inputs)


def block(m, x):
    y = m.nb(m.b(m.relu(m.na(m.a(x)))))
    y += x
    return m.relu(y)


def ready(model, dtype=torch.float64):
    """In eval mode, with statistics that a wrong fold cannot match."""
    for module in model.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm):
            for name, low, high in [
                ("weight", -2, 2),
                ("bias", -1, 1),
                ("running_mean", -1, 1),
                ("running_var", 0.2, 3),
            ]:
                if getattr(module, name) is not None:
                    nn.init.uniform_(getattr(module, name), low, high)
    return model.to(dtype).eval()


def image(*shape, dtype=torch.float64):
    return torch.randn(shape or (2, 4, 5, 5), dtype=dtype)


def assert_same(fast, model, *inputs, **tolerances):
    """In values, types and memory format, and in what they do to their inputs."""
    outcomes = []
    for module in (fast, model):
        given = [tensor.clone() for tensor in inputs]
        with torch.no_grad():
            outcomes.append((module(*given), given))
    torch.testing.assert_close(*outcomes, **tolerances)
    if isinstance(outcomes[1][0], torch.Tensor):
        assert outcomes[0][0].is_contiguous() == outcomes[1][0].is_contiguous()


def epilogues(fast):
    return [layer.problem.partition("_nchw")[2].lstrip("_") for layer in fast.convtune_layers if layer.problem]
