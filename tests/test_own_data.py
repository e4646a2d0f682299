"""Data sets as people bring them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from caad.data.labels import LabelSpace
from caad.errors import CaadError
from support import (
    BRIGHTEN,
    BY_BRIGHTNESS,
    COPY,
    labelled,
    leaderboard,
    load,
    logs,
    make_dataset,
    make_entry,
    play,
    run_record,
)

CLEAN = [("photo1", 1, 2), ("photo2", 2, 3)]


def class_folders(*names):
    for number, name in enumerate(names):
        Path("data", name).mkdir(parents=True)
        Image.new("RGB", (8, 8), (number, 0, 0)).save(Path("data", name, "1.JPEG"))


def labels_by_folder(**rules):
    dataset = load(**rules)
    return dataset.space, {example.id.split("/")[0]: example.label for example in dataset.examples}


def test_kaggles_download_reads_packed_or_wrapped():
    make_dataset("data/nips-2017", 2)
    Path("data/nips-2017/categories.csv").write_text('CategoryId,CategoryName\n1,"tench, Tinca"\n')
    Path("data/nips-2017/images").rename("data/inner")
    Path("data/nips-2017/images").mkdir()
    Path("data/inner").rename("data/nips-2017/images/images")
    assert labelled(load()) == CLEAN
    assert labelled(load(shutil.make_archive("archive", "zip", "data"))) == CLEAN


def test_ids_that_a_spreadsheet_or_a_person_respelt_give_the_same_examples():
    make_dataset("data", 3)
    for number, name in enumerate(["007.png", "0010.jpg", "Café.PNG"], 1):
        Path(f"data/images/photo{number}.png").rename(Path("data/images", name))
    Path("data/images.csv").write_text("ImageId,TrueLabel\n007,1\n0010,2\nCafé,3\n")
    clean = load().examples
    Path("data/images.csv").write_text("filename;label\n7;1\n10.jpg;2\ncafe\u0301.png;3\n")
    assert load().examples == clean


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["1", "02"], "line 2: the id 1 could be .*001.png or .*01.png"),
        (["02", "2"], "line 3: 02.png is also listed at .*line 2"),
        (["02", "1.23457E+15"], "spreadsheet has turned ids into numbers"),
    ],
)
def test_an_id_that_is_not_clear_is_named(ids, message):
    make_dataset("data", 3)
    for number, name in enumerate(["01", "001", "02"], 1):
        Path(f"data/images/photo{number}.png").rename(f"data/images/{name}.png")
    Path("data/images.csv").write_text("ImageId,TrueLabel\n" + "".join(f"{i},1\n" for i in ids))
    with pytest.raises(CaadError, match=message):
        load()


def test_an_id_with_folders_means_the_file_in_those_folders():
    class_folders("val/cat", "val/dog", "train/cat")
    shutil.copy("data/val/cat/1.JPEG", "data/preview.jpg")
    Path("data/labels.csv").write_text("path,label\ndog\\1.JPEG,2\n/old/val/cat/1.JPEG,1\n")
    found = [(str(e.path.parent.relative_to(Path.cwd())), e.label) for e in load().examples]
    assert found == [("data/val/cat", 1), ("data/val/dog", 2)]
    Path("data/val/cat/1.JPEG").unlink()
    with pytest.raises(CaadError, match="no PNG or JPEG for 1 of the ids"):
        load()


@pytest.mark.parametrize(
    ("expected", "rules", "space"),
    [
        ({"n01440764": 1, "n15075141-toilet_tissue": 1000}, {}, LabelSpace(1000, 1)),
        ({"Golden_Retriever": 208, "goldfish": 2, "Tinca tinca": 1}, {}, LabelSpace(1000, 1)),
        ({"n01443537": 1, "tench": 0}, {"first_label": 0}, LabelSpace(1000, 0)),
        ({"n02099601": 0, "n15075141": 1}, {"classes": 2}, LabelSpace(2, 0)),
        ({"cat": 0, "dog": 1, "lion": 2}, {}, LabelSpace(3, 0)),
        ({"cat": 1, "dog": 2}, {"first_label": 1}, LabelSpace(2, 1)),
        ({str(number): number for number in range(11)}, {}, LabelSpace(11, 0)),
        ({"0": 0, "217": 217}, {}, LabelSpace(1000, 0)),
    ],
)
def test_class_folders_give_the_labels(expected, rules, space):
    class_folders(*expected)
    assert labels_by_folder(**rules) == (space, expected)


def test_a_class_list_gives_the_order_and_the_classes_that_have_no_folder():
    class_folders("cat", "dog")
    with pytest.raises(CaadError, match=r"3 classes but 2 class folders.*classes\.txt"):
        load(classes=3)
    Path("data/classes.txt").write_bytes(b"\xef\xbb\xbfdog\r\nbird \r\ncat\r\n\r\n")
    assert labels_by_folder() == (LabelSpace(3, 0), {"cat": 2, "dog": 0})


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["tench", "goldfish", "goldfsh"], "name none, or several: goldfsh.*--classes 3"),
        (["tench", "crane"], "name none, or several: crane"),
        (["images", "labels"], "has images/, but no CSV"),
        (["val/cat", "test/cat"], "the splits test and val"),
    ],
)
def test_class_folders_that_are_not_clear_are_named(names, message):
    class_folders(*names)
    with pytest.raises(CaadError, match=message):
        load()


def test_a_csv_that_cannot_be_read_is_not_passed_over_for_folders():
    make_dataset("data")
    shutil.copytree("data/images", "data/thumbnails")
    Path("data/images.csv").write_text(Path("data/images.csv").read_text(), encoding="utf-16")
    with pytest.raises(CaadError, match="saved as UTF-8"):
        load()


def test_grey_transparent_and_jpeg_images_of_mixed_sizes_reach_entries_as_rgb(small_contest):
    for path in Path("data/images").iterdir():
        path.unlink()
    Image.new("L", (9, 5), 20).save("data/images/photo1.png")
    Image.new("RGBA", (8, 8), (40, 0, 0, 128)).save("data/images/photo2.png")
    Image.new("RGB", (16, 24), (60, 60, 60)).save("data/images/photo3.jpg")
    Image.new("RGB", (8, 8), (80, 0, 0)).convert("P", palette=1).save("data/images/photo4.png")
    look = (
        "print(*sorted({(i.mode, i.size) for i in map(Image.open, Path(sys.argv[1]).iterdir())}))"
    )
    make_entry("defenses/reader", "defense", BY_BRIGHTNESS + look)
    assert "--size 299" in play()
    assert logs("reader")[0] == "('RGB', (8, 8)) ('RGB', (9, 5)) ('RGB', (16, 24))\n"
    assert leaderboard()["defense", "reader"]["rate"] == "1.0"
    play("--size", 12)
    assert logs("reader")[0] == "('RGB', (12, 12))\n"


def test_each_copy_of_a_duplicate_image_is_scored_by_its_own_row(small_contest):
    shutil.copy("data/images/photo1.png", "data/images/photo2.png")
    Image.fromarray(np.asarray(Image.open("data/images/photo3.png"))).save(
        "data/images/photo4.png", compress_level=0
    )
    Path("data/images.csv").write_text(
        "ImageId,TrueLabel,TargetClass\nphoto1,1,7\nphoto2,1,8\nphoto3,3,9\nphoto4,4,3\n"
    )
    make_entry("submissions/aimed", "targeted_attack", COPY)
    play()
    assert leaderboard()["defense", "reader"]["clean_accuracy"] == "0.75"
    assert leaderboard()["targeted_attack", "aimed"]["score"] == "1"
    notes = "\n".join(run_record()["notes"])
    assert "scored: photo1 = photo2, photo3 = photo4" in notes
    assert "different labels, so no defense can get all right: photo3 = photo4" in notes


def test_labels_from_0_stop_a_run_of_team_entries_that_count_from_1(small_contest):
    make_entry("defenses/reader", "defense", BY_BRIGHTNESS.replace("20)}", "20) + 1}"))
    output = play(code=1)
    assert "look off by one" in output and "count from 0, not 1. Add 1 to each label" in output
    assert "copy (attack" not in output and not Path("out/leaderboard.csv").exists()
    play("--first-label", 1)
    assert leaderboard()["defense", "reader"]["status"] == "labels_off_by_one"


def test_a_targeted_attack_that_aims_one_class_off_is_named(small_contest):
    make_entry("submissions/sound", "targeted_attack", BRIGHTEN.format(by=20))
    make_entry("submissions/off", "targeted_attack", BRIGHTEN.format(by=40))
    make_entry("submissions/weak", "targeted_attack", COPY)
    play("--epsilon", 40)
    assert leaderboard()["targeted_attack", "weak"]["status"] == "ok"
    assert leaderboard()["targeted_attack", "sound"]["status"] == "ok"
    row = leaderboard()["targeted_attack", "off"]
    assert row["status"] == "labels_off_by_one" and "counted from 0, not 1" in row["detail"]
