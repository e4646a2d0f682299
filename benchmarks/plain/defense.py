"""An entry as a team would write it with timm.

python defense.py MODEL INPUT_DIR OUTPUT_FILE
"""

import sys
from pathlib import Path

import timm
import torch
from PIL import Image
from torchvision import transforms

name, source, output = sys.argv[1:]
model = timm.create_model(name, pretrained=True).eval()
config = timm.data.resolve_model_data_config(model)
prepare = transforms.Compose(
    [
        transforms.Resize(config["input_size"][1:], transforms.InterpolationMode.BICUBIC),
        transforms.ToTensor(),
        transforms.Normalize(config["mean"], config["std"]),
    ]
)

paths = sorted(Path(source).glob("*.png"))
with Path(output).open("w") as file, torch.no_grad():
    for first in range(0, len(paths), 8):
        batch = paths[first : first + 8]
        images = torch.stack([prepare(Image.open(path).convert("RGB")) for path in batch])
        for path, label in zip(batch, model(images).argmax(1).tolist(), strict=True):
            file.write(f"{path.name},{label + 1}\n")
