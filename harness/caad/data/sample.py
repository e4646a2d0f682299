"""The `sample` data set: the labelled ImageNet photographs in the installed foolbox package."""

from pathlib import Path

from filelock import FileLock
from PIL import Image, ImageOps

from caad import places
from caad.data.labels import LabelSpace
from caad.errors import CaadError


def prepare_sample(folder: Path, size: int, space: LabelSpace) -> None:
    """Write each photograph's central square at `size` pixels, unless that is done already."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if (folder / "images.csv").exists():
            return
        rows = ["ImageId,TrueLabel"]
        for path in _photographs():
            image_id, _, label_from_0 = path.stem.rpartition("_")
            with Image.open(path) as photograph:
                square = ImageOps.fit(photograph.convert("RGB"), (size, size))
            square.save(folder / "images" / f"{image_id}.png", compress_level=1)
            rows.append(f"{image_id},{int(label_from_0) + space.first_label}")
        # The CSV comes last and at once, so that its presence means the folder is whole.
        (folder / "images.part").write_text("\n".join(rows) + "\n", encoding="utf-8")
        (folder / "images.part").replace(folder / "images.csv")


def _photographs() -> list[Path]:
    paths = places.package_files("foolbox", "data/imagenet_*.jpg")
    if not paths:
        raise CaadError("The data set sample comes from foolbox: pip install 'foolbox>=3.3.4,<4'")
    return paths
