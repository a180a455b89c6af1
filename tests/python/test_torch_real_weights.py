"""Trained models, whose statistics and weights no initialisation imitates."""

import pytest
from torch_models import F, torch

from backend_checks import steps  # isort: skip

timm = pytest.importorskip("timm", reason="timm is not installed: scripts/test-python installs it")


@pytest.mark.parametrize("freezing", [False, True])
@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "resnet50.a1_in1k"])
@torch.no_grad()
def test_the_backend_gives_pytorchs_logits(compile_fully, name, freezing):
    model = timm.create_model(name, pretrained=True).eval()
    x = F.interpolate(torch.randn(2, 3, 28, 28), size=128, mode="bilinear")
    expected = model(x)
    with torch._inductor.config.patch(freezing=freezing):
        torch.testing.assert_close(compile_fully(model)(x), expected, rtol=0, atol=1e-4)
    assert steps() and None not in steps()
