"""Does topping up a rare class of images help? MNIST with all but a few eights removed, and a small classifier.

python tests/benchmarks/images_top_up.py target/release/rarebag MNIST_FOLDER
"""

import argparse
import gzip
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

RARE = 8


def read(folder, part):
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=offset)
        for name, offset in [("images-idx3", 16), ("labels-idx1", 8)]
    )
    return images.reshape(-1, 28, 28), labels


def generate(binary, images, labels, flags):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, array in [("train-images-idx3-ubyte", images), ("train-labels-idx1-ubyte", labels)]:
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (folder / file).write_bytes(header + array.tobytes())
        for words in [f"train . --conditional {flags}", f"sample images.rgan --top-up --class {RARE} --out more"]:
            subprocess.run([binary, "images", *words.split()], cwd=folder, check=True, capture_output=True)
        return np.stack([np.asarray(Image.open(file)) for file in sorted(folder.glob("more/*/*.png"))])


def classify(images, labels, test_images, test_labels, seed):
    """The rare digit's recall and precision, and the accuracy on all digits."""
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    adam = torch.optim.Adam(network.parameters(), fused=True)
    images, labels = torch.tensor(images), torch.tensor(labels, dtype=torch.long)
    for _ in range(3000):
        batch = torch.randint(len(images), (128,))
        nn.functional.cross_entropy(network(images[batch] / 255), labels[batch]).backward()
        adam.step()
        adam.zero_grad()
    predicted = network(torch.tensor(test_images) / 255).argmax(1).numpy()
    right = predicted == test_labels
    return right[test_labels == RARE].mean(), right[predicted == RARE].mean(), right.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path, help="holds MNIST's four .gz files")
    parser.add_argument("--kept", type=int, default=50, help="images of the rare digit")
    parser.add_argument("--flags", default="--steps 3000", help="for `images train`")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    (images, labels), test = read(arguments.folder, "train"), read(arguments.folder, "t10k")
    kept = (labels != RARE) | (np.cumsum(labels == RARE) <= arguments.kept)
    images, labels = images[kept], labels[kept]
    generated = generate(arguments.binary.resolve(), images, labels, arguments.flags)
    additions = {
        "nothing": generated[:0],
        "copies": np.resize(images[labels == RARE], generated.shape),
        "generated": generated,
    }
    print("| Added | Recall | Precision | Accuracy |\n" + "|---" * 4 + "|")
    for name, added in additions.items():
        topped = np.concatenate([images, added]), np.concatenate([labels, np.full(len(added), RARE)])
        means = np.mean([classify(*topped, *test, seed) for seed in range(3)], axis=0)
        print(f"| {name} | " + " | ".join(f"{mean:.3f}" for mean in means) + " |", flush=True)


if __name__ == "__main__":
    main()
