"""What the classes are called."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from caad import places
from caad.data.labels import LabelSpace
from caad.errors import CaadError

CLASS_LIST = "classes.txt"
IMAGENET = LabelSpace()

Names = dict[int, str]


@cache
def imagenet_lemmas() -> dict[str, str]:
    """Each class's names, joined by commas, by WordNet id and in the order of the labels."""

    def table(name: str) -> list[str]:
        for path in places.package_files("timm", f"data/_info/imagenet_{name}.txt"):
            return path.read_text(encoding="utf-8").splitlines()
        raise CaadError("ImageNet's class names come from timm, which is not installed.")

    lemmas = dict(line.split("\t") for line in table("synset_to_lemma"))
    return {synset: lemmas[synset] for synset in table("synsets")}


def class_list(folder: Path, split: bool) -> Path:
    """Where the list would be. A `split` may leave it to the folder above."""
    above = split and not (folder / CLASS_LIST).is_file()
    return (folder.parent if above else folder) / CLASS_LIST


def read_class_list(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [line for line in map(str.strip, lines) if line]


def class_names(
    space: LabelSpace, listed: Iterable[str] = (), folders: Names | None = None
) -> Names:
    """By label. 1,000 classes are ImageNet's, unless a list or their folders give them words."""
    names: Names = {}
    if space.classes == IMAGENET.classes:
        firsts = (lemma.partition(",")[0] for lemma in imagenet_lemmas().values())
        names = dict(enumerate(firsts, space.first_label))
    given = (folders or {}) | dict(enumerate(listed, space.first_label))
    return names | {k: name for k, name in given.items() if not re.fullmatch(r"n?[0-9]+", name)}
