"""Image classifiers in the format of the transformers library, which is an optional extra."""

from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor, nn


class Logits(nn.Module):
    """Gives a transformers model the interface of a timm one."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.num_classes: int = model.config.num_labels

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(pixel_values=images).logits
        return logits


def load_network(name: str | Path) -> tuple[Logits, dict[str, Any]]:
    """The network, and its preprocessing in the form of a timm data config."""
    try:
        import transformers
    except ImportError:
        raise ValueError(
            f"{name} is not a timm model. For those of transformers, pip install transformers"
        ) from None
    transformers.logging.disable_progress_bar()
    # A team may have named the model, so none of its code is run.
    model, report = transformers.AutoModelForImageClassification.from_pretrained(
        name, trust_remote_code=False, dtype="float32", output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"{name} is no trained classifier: it lacks {', '.join(missing[:3])}")
    processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)

    # Processors differ in how they state sizes and scales, but all show them on black and white.
    probes = [Image.new("RGB", (64, 64), colour) for colour in ("black", "white")]
    black, white = processor(probes, return_tensors="pt")["pixel_values"]
    std = 1 / (white - black).mean((1, 2))
    return Logits(model), {
        "input_size": black.shape,
        "interpolation": Image.Resampling(processor.resample).name.lower(),
        "mean": (-black.mean((1, 2)) * std).tolist(),
        "std": std.tolist(),
    }
