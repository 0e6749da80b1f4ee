"""ResNet-18 in f16: the plugin of the rows `model`, and what their baselines run."""

from typing import Any

import _resnet18
import torch  # type: ignore[import-not-found]

import manycore

# The weights change nothing of the time, so none are fetched.
net = _resnet18.build().to("cuda", torch.float16, memory_format=torch.channels_last)


@manycore.function(
    inputs={"image": "f16[3,224,224]"},
    outputs={"logits": "f16[1000]"},
    arrays="torch",
    batch=32,
    capture=True,
)
def classify(image: Any) -> Any:
    return net(image)
