"""The models, their two sizes, and their targets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from model_bench import networks

Shape = tuple[int, ...]
Sizes = tuple[Shape, Shape]  # the one that is tuned, and another


@dataclass(frozen=True)
class Case:
    make: Callable[[bool], Any]  # in fp32, and shrunk if asked
    sizes: Sizes
    target: float  # the speed-up over torch.compile, both in a CUDA graph
    dtype: Any = torch.float16
    shrunk_sizes: Sizes = ((2, 3, 32, 32), (2, 3, 64, 32))
    trains: bool = False  # then the weights stay fp32, and `dtype` is autocast's


def _images(batch: int, side: int, other: int) -> Sizes:
    return (batch, 3, side, side), (batch, 3, other, other)


def _timm(name: str) -> Any:
    import timm

    model = timm.create_model(name)
    # A new model scales each residual branch to almost nothing, which would hide its faults.
    for key, parameter in model.named_parameters():
        if key.endswith("gamma"):
            parameter.data.fill_(0.2)
    return model


def _torchvision(name: str) -> Any:
    import torchvision

    model = torchvision.models.get_model(name)
    # Otherwise rounding alone changes the gradients past recognition.
    for key, parameter in model.named_parameters():
        if key.endswith("bn3.weight"):
            parameter.data.fill_(0.1)
    return model


def _sd_decoder(shrunk: bool) -> Any:
    from diffusers.models.autoencoders.vae import Decoder

    return Decoder(4, 3, ("UpDecoderBlock2D",) * 4, (32,) * 4 if shrunk else (128, 256, 512, 512), 2)


def _wan_decoder(shrunk: bool) -> Any:
    from diffusers.models.autoencoders.autoencoder_kl_wan import WanDecoder3d

    return WanDecoder3d(8 if shrunk else 96, 16, temperal_upsample=[True, True, False])


def _resnet(shrunk: bool) -> Any:
    return _torchvision("resnet18" if shrunk else "resnet50")


CASES = {
    "convnext": Case(lambda _: _timm("convnext_tiny"), _images(32, 224, 256), 1.35),
    "effb0_timm": Case(lambda _: _timm("efficientnet_b0"), _images(32, 224, 256), 1.50),
    "cspdarknet": Case(lambda _: _timm("cspdarknet53"), _images(32, 256, 320), 1.60),
    "yolo": Case(lambda shrunk: networks.yolo(4 if shrunk else 32), _images(16, 640, 608), 1.70),
    "unet": Case(lambda shrunk: networks.UNet(4 if shrunk else 64), _images(8, 256, 288), 1.55),
    "sdvae": Case(_sd_decoder, ((1, 4, 64, 64), (1, 4, 64, 72)), 1.60, torch.bfloat16, ((1, 4, 2, 2), (1, 4, 2, 3))),
    "wan": Case(
        _wan_decoder,
        ((1, 16, 4, 32, 32), (1, 16, 4, 32, 40)),
        1.35,
        torch.bfloat16,
        ((1, 16, 2, 2, 2), (1, 16, 2, 2, 3)),
    ),
    "r50train": Case(_resnet, _images(64, 224, 192), 1.15, torch.bfloat16, ((4, 3, 40, 40), (4, 3, 48, 40)), True),
    "hifigan": Case(
        lambda shrunk: networks.HiFiGan(16 if shrunk else 512),
        ((1, 80, 400), (1, 80, 437)),
        2.00,
        shrunk_sizes=((1, 80, 4), (1, 80, 5)),
    ),
    "resnet50": Case(_resnet, _images(32, 224, 256), 1.66),
    "mobilenet_v2": Case(lambda _: _torchvision("mobilenet_v2"), _images(32, 224, 256), 1.94),
}
