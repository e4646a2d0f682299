"""An entry as a team would write it with torchattacks.

python attack.py MODEL METHOD STEPS INPUT_DIR OUTPUT_DIR EPSILON
"""

import csv
import sys
from pathlib import Path

import timm
import torch
import torchattacks
from PIL import Image
from torchvision import transforms

name, method, steps, source, output, levels = sys.argv[1:]
network = timm.create_model(name, pretrained=True)
config = timm.data.resolve_model_data_config(network)
model = torch.nn.Sequential(
    transforms.Resize(config["input_size"][1:], transforms.InterpolationMode.BICUBIC),
    transforms.Normalize(config["mean"], config["std"]),
    network,
).eval()
epsilon = int(levels) / 255
settings = {} if method == "FGSM" else {"steps": int(steps), "alpha": 1.25 * epsilon / int(steps)}
attack = getattr(torchattacks, method)(model, eps=epsilon, **settings)
targets = {}
if (table := Path(source, "target_class.csv")).exists():
    targets = {file: int(label) - 1 for file, label in csv.reader(table.read_text().splitlines())}
    attack.set_mode_targeted_by_label(quiet=True)

paths = sorted(Path(source).glob("*.png"))
for first in range(0, len(paths), 8):
    batch = paths[first : first + 8]
    images = torch.stack([transforms.ToTensor()(Image.open(path).convert("RGB")) for path in batch])
    with torch.no_grad():
        labels = (
            torch.tensor([targets[p.name] for p in batch]) if targets else model(images).argmax(1)
        )
    found = (255 * attack(images, labels)).round().byte().permute(0, 2, 3, 1).numpy()
    for path, pixels in zip(batch, found, strict=True):
        Image.fromarray(pixels).save(Path(output, path.name))
