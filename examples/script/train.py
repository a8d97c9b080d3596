"""Softmax regression on three noisy rings of points, in plain Python."""

import argparse
import json
import math
import random
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", type=Path, default=Path("."))
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--squares", action="store_true", help="add the squares of the coordinates as features")
parser.add_argument("--decay", type=float, default=0.0)
args = parser.parse_args()


def points(count, source):
    for _ in range(count):
        ring, angle = source.randrange(3), source.uniform(0, 2 * math.pi)
        radius = 0.5 * (ring + 1) + source.gauss(0, 0.15)
        x, y = radius * math.cos(angle), radius * math.sin(angle)
        yield [1.0, x, y] + ([x * x, y * y] if args.squares else []), ring


def scores(features):
    return [sum(w * f for w, f in zip(row, features, strict=True)) for row in weights]


def right(split):
    return [100.0 * (max(range(3), key=scores(features).__getitem__) == ring) for features, ring in split]


source = random.Random(0)  # The same data for every seed.
train, val, test = (list(points(300, source)) for _ in range(3))
random.seed(args.seed)
weights = [[random.gauss(0, 0.1) for _ in train[0][0]] for _ in range(3)]

for epoch in range(1, args.epochs + 1):
    random.shuffle(train)
    loss = 0.0
    for features, ring in train:
        odds = [math.exp(score) for score in scores(features)]
        loss -= math.log(odds[ring] / sum(odds)) / len(train)
        for label, row in enumerate(weights):
            error = odds[label] / sum(odds) - (label == ring)
            row[:] = [w - args.lr * (error * f + args.decay * w) for w, f in zip(row, features, strict=True)]
    print(json.dumps({"epoch": epoch, "loss": loss, "val_accuracy": sum(right(val)) / len(val)}))

(args.out / "weights.json").write_text(json.dumps(weights))
print(json.dumps({"test_accuracy": sum(right(test)) / len(test), "test_per_example": right(test)}))
