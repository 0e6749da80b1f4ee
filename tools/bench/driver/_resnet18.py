"""ResNet-18 as torchvision has it, which takes longer to import than all of PyTorch.

The underscore keeps this file from being taken for a plugin.
"""

from collections import OrderedDict
from typing import Any

import torch  # type: ignore[import-not-found]
from torch import nn


def convolution(inputs: int, outputs: int, size: int, stride: int) -> Any:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        stride = width // inputs
        self.conv1, self.bn1 = convolution(inputs, width, 3, stride), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = convolution(width, width, 3, 1), nn.BatchNorm2d(width)
        shortcut = [convolution(inputs, width, 1, 2), nn.BatchNorm2d(width)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Any) -> Any:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.downsample(x)).relu_()


def build() -> Any:
    """With the same random weights each time, under the names that torchvision's files use."""
    torch.manual_seed(0)
    stages = {
        f"layer{number}": nn.Sequential(Block(max(width // 2, 64), width), Block(width, width))
        for number, width in enumerate([64, 128, 256, 512], 1)
    }
    layers = OrderedDict(
        conv1=convolution(3, 64, 7, 2),
        bn1=nn.BatchNorm2d(64),
        relu=nn.ReLU(inplace=True),
        maxpool=nn.MaxPool2d(3, 2, 1),
        **stages,
        avgpool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        fc=nn.Linear(512, 1000),
    )
    return nn.Sequential(layers).eval()
