"""Trains LeNet on scikit-learn's digits, and writes its weights, the held-out images and PyTorch's predictions."""

import argparse
from pathlib import Path

import torch  # type: ignore[import-not-found,unused-ignore]
from sklearn.datasets import load_digits  # type: ignore[import-not-found,import-untyped,unused-ignore]

nn = torch.nn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for weights.bin, images/*.pgm and pytorch.txt")
    folder = parser.parse_args().folder
    (folder / "images").mkdir(parents=True, exist_ok=True)

    digits = load_digits()
    small = torch.tensor(digits.images, dtype=torch.float32)[:, None] / 16
    pixels = (nn.functional.interpolate(small, size=28, mode="bilinear") * 255).round().to(torch.uint8)
    images, labels = pixels / 255, torch.tensor(digits.target)
    torch.manual_seed(0)
    held_out, training = torch.randperm(len(labels)).tensor_split([300])

    model = nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(800, 500), nn.ReLU(), nn.Unflatten(1, (500, 1)), nn.LocalResponseNorm(5, alpha=0.1), nn.Flatten()),
        nn.Linear(500, 10),
    )
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(6):
        for batch in training[torch.randperm(len(training))].split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()

    weights = torch.cat([parameter.detach().flatten() for parameter in model.parameters()])
    (folder / "weights.bin").write_bytes(weights.numpy().tobytes())
    probabilities = model(images[held_out]).softmax(1).detach()
    lines = []
    for number, (index, row) in enumerate(zip(held_out, probabilities, strict=True)):
        path = folder / "images" / f"{number:03}_is_{labels[index]}.pgm"
        path.write_bytes(b"P5 28 28 255\n" + pixels[index].numpy().tobytes())
        lines.append(" ".join([str(path), str(int(row.argmax())), *(f"{share:.6g}" for share in row)]) + "\n")
    (folder / "pytorch.txt").write_text("".join(lines))
    right = int((probabilities.argmax(1) == labels[held_out]).sum())
    print(f"PyTorch gets {right} of {len(held_out)} held-out images right.")


if __name__ == "__main__":
    main()
