"""A data set with one folder for each class, and the label that each folder stands for."""

import re
from collections.abc import Callable
from pathlib import Path
from unicodedata import normalize

from caad.data import files
from caad.data.class_names import CLASS_LIST, IMAGENET, class_list, imagenet_lemmas, read_class_list
from caad.data.labels import LabelSpace, Row, csv_files, some
from caad.errors import CaadError
from caad.tournament import Rules

TRAINING = ("train", "training")
HELD_OUT = ("test", "testing", "val", "valid", "validation")  # In order of preference.
SPLITS = TRAINING + HELD_OUT

Labels = dict[str, int]


def read_class_folders(
    folder: Path, rules: Rules, note: Callable[[str], None], split: bool = False
) -> tuple[LabelSpace, list[Row], dict[str, Path]]:
    """The label space, a row for each image, and its file by id."""
    folders = files.subfolders(folder)
    if splits := [f.name for f in folders if f.name.lower() in SPLITS and files.subfolders(f)]:
        raise CaadError(
            f"{folder} holds the splits {' and '.join(splits)}. Give one of them as the data set, "
            "unpacked."
        )
    if tables := [path for each in folders for path in csv_files(each)]:
        raise CaadError(
            f"{tables[0]} is not read there. If it has the labels, move it to {folder}; if the "
            "folders are classes, remove it."
        )
    if "images" in [path.name.lower() for path in folders]:
        raise CaadError(f"{folder} has images/, but no CSV of ImageId and TrueLabel beside it.")
    names = [path.name for path in folders]
    space, labels, how = _interpret(names, class_list(folder, split), rules)
    if outside := [n for n in names if not space.first_label <= labels[n] <= space.last_label]:
        raise CaadError(
            f"{folder}: labels run from {space.first_label} to {space.last_label}, which leaves "
            f"no room for {some(outside)}. Check --first-label and --classes."
        )
    pairs = some([f"{name} is {labels[name]}" for name in names])
    note(f"{space.classes} classes, {how}: {pairs}")

    rows, paths, others = [], {}, []
    for path in (path for each in folders for path in files.files_below(each)):
        name = path.relative_to(folder)
        if files.is_image(path):
            rows.append(Row(name.as_posix(), labels[name.parts[0]], None, str(path)))
            paths[rows[-1].id] = path
        else:
            others.append(name.as_posix())
    if not rows:
        raise CaadError(f"{folder} has no CSV of labels, and no PNG or JPEG in its folders.")
    if others:
        note(f"{len(others)} files are neither PNG nor JPEG and are left out: {some(others)}")
    return space, rows, paths


def _interpret(names: list[str], listing: Path, rules: Rules) -> tuple[LabelSpace, Labels, str]:
    def counted(order: dict[str, int], default: LabelSpace) -> tuple[LabelSpace, Labels]:
        space = default.overridden(rules.classes, rules.first_label)
        return space, {name: space.first_label + index for name, index in order.items()}

    if listing.is_file():
        order = _read_class_list(listing, names)
        return *counted(order, LabelSpace(len(order), 0)), f"in the order of {CLASS_LIST}"

    if all(re.fullmatch("[0-9]{1,9}", name) for name in names):
        numbers = {name: int(name) for name in names}
        low, high = min(numbers.values()), max(numbers.values())
        whole = low <= 1 and high - low + 1 == len(names)
        space = LabelSpace(len(names) if whole else IMAGENET.classes, min(low, 1))
        return (
            space.overridden(rules.classes, rules.first_label),
            numbers,
            "numbered by their folders",
        )

    if rules.classes in (None, IMAGENET.classes):
        known = _imagenet_classes(names)
        if 2 * len(known) > len(names):
            _check_imagenet(names, known)
            return *counted({n: known[n][0] for n in names}, IMAGENET), "those of ImageNet"

    if rules.classes not in (None, len(names)):
        raise CaadError(
            f"There are {rules.classes} classes but {len(names)} class folders. List all classes "
            f"in {listing}, one a line, in the order of the models' outputs."
        )
    order = {name: index for index, name in enumerate(names)}
    return *counted(order, LabelSpace(len(names), 0)), "in the order of their folders' names"


def _read_class_list(path: Path, names: list[str]) -> Labels:
    spelt = {normalize("NFC", name): name for name in names}  # macOS takes accents apart.
    listed = [spelt.get(normalize("NFC", line), line) for line in read_class_list(path)]
    order = {name: index for index, name in enumerate(listed)}
    if twice := [name for index, name in enumerate(listed) if order[name] != index]:
        raise CaadError(f"{path} lists {some(twice)} twice.")
    if absent := [name for name in names if name not in order]:
        raise CaadError(f"{path} lacks {some(absent)}. It needs one class a line, in UTF-8.")
    return order


def _imagenet_classes(names: list[str]) -> dict[str, list[int]]:
    """The classes, from 0, that each name can mean: by WordNet id, first name or other name."""

    def plain(name: str) -> str:
        return re.sub(r"[\W_]+", " ", name).strip().casefold()

    meanings: dict[str, list[int]] = {}
    by_other_name: dict[str, list[int]] = {}
    for index, (synset, lemma) in enumerate(imagenet_lemmas().items()):
        first, *others = map(plain, lemma.split(","))
        for key in {synset, first, plain(lemma)}:
            meanings.setdefault(key, []).append(index)
        for key in set(others):
            by_other_name.setdefault(key, []).append(index)
    meanings = by_other_name | meanings
    keys = {name: re.sub(r"^(n\d{8}) .*", r"\1", plain(name)) for name in names}
    return {name: meanings[key] for name, key in keys.items() if key in meanings}


def _check_imagenet(names: list[str], known: dict[str, list[int]]) -> None:
    if unclear := [name for name in names if len(known.get(name, [])) != 1]:
        raise CaadError(
            f"Most class folders are named for ImageNet's classes, but these name none, or "
            f"several: {some(unclear)}. Name them by WordNet id, such as n01440764. If the classes "
            f"are your own, add --classes {len(names)}."
        )
