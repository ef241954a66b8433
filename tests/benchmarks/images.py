"""Times a training step of the image GAN beside the same networks in PyTorch, on the same threads.

python tests/benchmarks/images.py target/release/rarebag MNIST_FOLDER
"""

import argparse
import copy
import gzip
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import softplus

BATCH = 128
# Each preset's width, and the steps in one timing.
PRESETS = {"narrow": (16, 40), "full": (64, 8)}


def networks(width):
    units, features = 16 * width, 2 * width * 7 * 7
    window = {"kernel_size": 5, "stride": 2, "padding": 2}
    generator = nn.Sequential(
        *[nn.Linear(100, units, bias=False), nn.BatchNorm1d(units), nn.ReLU(inplace=True)],
        *[nn.Linear(units, features, bias=False), nn.BatchNorm1d(features), nn.ReLU(inplace=True)],
        nn.Unflatten(1, (2 * width, 7, 7)),
        nn.ConvTranspose2d(2 * width, width, output_padding=1, bias=False, **window),
        *[nn.BatchNorm2d(width), nn.ReLU(inplace=True)],
        *[nn.ConvTranspose2d(width, 1, output_padding=1, **window), nn.Tanh()],
    )
    discriminator = nn.Sequential(
        *[nn.Conv2d(1, width, **window), nn.LeakyReLU(0.2, inplace=True)],
        *[nn.Conv2d(width, 2 * width, bias=False, **window), nn.BatchNorm2d(2 * width)],
        *[nn.LeakyReLU(0.2, inplace=True), nn.Flatten()],
        *[nn.Linear(features, units, bias=False), nn.BatchNorm1d(units), nn.LeakyReLU(0.2, inplace=True)],
        nn.Linear(units, 1),
    )
    return generator, discriminator


def pytorch(images, width, steps, layout):
    """The median step in milliseconds, and the number of weights."""
    generator, discriminator = (network.to(memory_format=layout) for network in networks(width))
    for weights in [*generator.parameters(), *discriminator.parameters()]:
        if weights.dim() > 1:
            nn.init.normal_(weights, std=0.02)
    average = copy.deepcopy(generator)
    makes, judges = (
        torch.optim.Adam(network.parameters(), lr=2e-4, betas=(0.5, 0.999), fused=True)
        for network in (generator, discriminator)
    )
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        real = images[torch.randint(len(images), (BATCH,))] / 127.5 - 1
        noise = torch.randn_like(real)
        real, fake = real + noise, generator(torch.randn(BATCH, 100)) + noise
        discriminator.requires_grad_(True)
        (softplus(-discriminator(real)).mean() + softplus(discriminator(fake.detach())).mean()).backward()
        judges.step()
        judges.zero_grad()
        discriminator.requires_grad_(False)
        softplus(-discriminator(fake)).mean().backward()
        makes.step()
        makes.zero_grad()
        with torch.no_grad():
            for own, leader in zip(average.parameters(), generator.parameters(), strict=True):
                own.lerp_(leader, 0.01)
        times.append(time.perf_counter() - start)
    count = sum(weights.numel() for network in (generator, discriminator) for weights in network.parameters())
    return 1000 * statistics.median(times), count


def rarebag(binary, file, preset, steps, threads):
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--preset {preset} --steps {steps} --threads {threads} --first 5000 --json --quiet".split()
        words = [binary, "images", "train", file, "--out", f"{folder}/gan.rgan", *flags]
        summary = json.loads(subprocess.run(words, check=True, capture_output=True).stdout)
    return summary["step_milliseconds"], summary["parameters"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path, help="holds train-images-idx3-ubyte.gz")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    file = arguments.folder / "train-images-idx3-ubyte.gz"
    pixels = np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16)
    images = torch.tensor(pixels.reshape(-1, 1, 28, 28)[:5000])

    print(f"Milliseconds a step: the best median of {arguments.rounds} rounds. PyTorch {torch.__version__}.\n")
    print("| Preset | Weights | Threads | rarebag | PyTorch | with channels last | Speed-up |\n" + "|---" * 7 + "|")
    for preset, (width, steps) in PRESETS.items():
        for threads in arguments.threads:
            torch.set_num_threads(threads)
            rounds = [
                [
                    rarebag(arguments.binary, file, preset, steps, threads),
                    pytorch(images, width, steps, torch.contiguous_format),
                    pytorch(images, width, steps, torch.channels_last),
                ]
                for _ in range(arguments.rounds)
            ]
            times, counts = zip(*map(min, zip(*rounds, strict=True)), strict=True)
            assert len(set(counts)) == 1, f"the networks differ: {counts}"
            cells = " | ".join(f"{milliseconds:.1f}" for milliseconds in times)
            print(f"| {preset} | {counts[0]:,} | {threads} | {cells} | {min(times[1:]) / times[0]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
