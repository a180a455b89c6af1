"""The models that no library here supplies."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm


def _unit(channels: int, filters: int, taps: int = 1, stride: int = 1, activation: Any = nn.SiLU) -> Any:
    conv = nn.Conv2d(channels, filters, taps, stride, taps // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(filters), activation())


class _CrossStage(nn.Module):
    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()
        half = channels // 2
        self.enter, self.leave = _unit(channels, channels), _unit((2 + depth) * half, channels)
        self.blocks = nn.ModuleList(nn.Sequential(_unit(half, half, 3), _unit(half, half, 3)) for _ in range(depth))

    def forward(self, x: Any) -> Any:
        parts = list(self.enter(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]))
        return self.leave(torch.cat(parts, 1))


def yolo(width: int) -> Any:
    """At a width of 32, the backbone of YOLOv8-s without its last pooling block."""
    layers = [_unit(3, width, 3, 2)]
    for depth in (1, 2, 2, 1):
        layers += [_unit(width, 2 * width, 3, 2), _CrossStage(2 * width, depth)]
        width *= 2
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, width: int) -> None:
        def pair(channels: int, filters: int) -> Any:
            return nn.Sequential(_unit(channels, filters, 3, 1, nn.ReLU), _unit(filters, filters, 3, 1, nn.ReLU))

        super().__init__()
        widths = [width << level for level in range(5)]
        self.down = nn.ModuleList(map(pair, [3, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * channels, channels, 2, 2) for channels in widths[3::-1])
        self.merge = nn.ModuleList(pair(2 * channels, channels) for channels in widths[3::-1])
        self.classify = nn.Conv2d(width, 21, 1)

    def forward(self, x: Any) -> Any:
        skips = [self.down[0](x)]
        for down in self.down[1:]:
            skips.append(down(functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.classify(x)


def _conv1d(channels: int, filters: int, taps: int, dilation: int = 1) -> Any:
    return weight_norm(nn.Conv1d(channels, filters, taps, dilation=dilation, padding=dilation * (taps // 2)))


class _Dilated(nn.Module):
    def __init__(self, channels: int, taps: int) -> None:
        super().__init__()
        self.wide = nn.ModuleList(_conv1d(channels, channels, taps, dilation) for dilation in (1, 3, 5))
        self.near = nn.ModuleList(_conv1d(channels, channels, taps) for _ in self.wide)

    def forward(self, x: Any) -> Any:
        for wide, near in zip(self.wide, self.near, strict=True):
            x = near(functional.leaky_relu(wide(functional.leaky_relu(x, 0.1)), 0.1)) + x
        return x


class HiFiGan(nn.Module):
    """At 512 channels, the generator of its version 1."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.up, self.branches = _conv1d(80, channels, 7), nn.ModuleList(), nn.ModuleList()
        for factor in (8, 8, 2, 2):
            self.up.append(weight_norm(nn.ConvTranspose1d(channels, channels // 2, 2 * factor, factor, factor // 2)))
            channels //= 2
            self.branches.append(nn.ModuleList(_Dilated(channels, taps) for taps in (3, 7, 11)))
        self.last = _conv1d(channels, 1, 7)

    def forward(self, x: Any) -> Any:
        x = self.first(x)
        for up, (short, middle, long) in zip(self.up, self.branches, strict=True):
            x = up(functional.leaky_relu(x, 0.1))
            x = (short(x) + middle(x) + long(x)) / 3
        return torch.tanh(self.last(functional.leaky_relu(x)))
