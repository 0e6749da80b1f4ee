"""The guest of the row `guest`: it trains ResNet-50, as many steps as each line of its input says.
It answers each twice: when it has begun, and with its steps a second."""

import json
import sys
import time

BATCH, CLASSES = 64, 1000


def say(answer: object) -> None:
    print(json.dumps(answer), flush=True)


def train() -> None:
    import torch  # type: ignore[import-not-found]
    import torchvision  # type: ignore[import-not-found]

    net = torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01, momentum=0.9)
    images = torch.randn(BATCH, 3, 224, 224, device="cuda").to(memory_format=torch.channels_last)
    labels = torch.randint(CLASSES, (BATCH,), device="cuda")
    for line in sys.stdin:
        start = time.perf_counter()
        for step in range(int(line)):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(net(images), labels).backward()
            optimizer.step()
            if step == 0:
                say("begun")
        torch.cuda.synchronize()
        say(int(line) / (time.perf_counter() - start))


if __name__ == "__main__":
    try:
        train()
    except ModuleNotFoundError as error:
        say({"error": "unsupported", "message": f"the python3 on the PATH has no {error.name}"})
