"""ResNet-18 in f16: the plugin of the rows `model`, and what their baselines run."""

from typing import Any

import torch  # type: ignore[import-not-found]
import torchvision  # type: ignore[import-not-found]

import manycore

torch.manual_seed(0)  # the weights change nothing of the time, so none are fetched
net = torchvision.models.resnet18().eval()
net = net.to("cuda", torch.float16, memory_format=torch.channels_last)


@manycore.function(
    inputs={"image": "f16[3,224,224]"},
    outputs={"logits": "f16[1000]"},
    arrays="torch",
    batch=32,
    capture=True,
)
def classify(image: Any) -> Any:
    return net(image)
