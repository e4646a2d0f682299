"""A small contest whose every figure can be worked out by hand.

Image i of 8 has the label i and the red value 20 i. `bright` adds epsilon, which at 16 makes
`rounder` answer i + 1, the target. `floor` is always right, and `patchy` always wrong on two
images. `bright` and `rounder` hold the same model.
"""

from pathlib import Path

from support import BRIGHTEN, BY_BRIGHTNESS, COPY, make_dataset, make_entry, play

SEED = 482915730561
FLOOR = BY_BRIGHTNESS.replace("round(", "int(")
PATCHY = FLOOR.replace("int(Image", "(lambda v: 12 if v < 3 else int(v))(Image")


def with_model(entry):
    (entry / "net").mkdir()
    (entry / "net/config.json").write_text("{}")
    (entry / "net/model.safetensors").write_text("weights")


def play_league(folder):
    make_dataset(folder / "data", count=8)
    attacks, defenses = Path(folder, "submissions"), Path(folder, "defenses")
    kinds = ["attack", "targeted_attack"]
    with_model(make_entry(attacks / "bright", kinds, BRIGHTEN.format(by=16), models=["net"]))
    make_entry(attacks / "copy", "attack", COPY)
    make_entry(attacks / "crash", "attack", "echo PRINTED-BY-ENTRY; exit 3")
    make_entry(attacks / "lost", "attack", COPY, entry_point="WRITTEN-BY-ENTRY.sh")
    with_model(make_entry(defenses / "rounder", "defense", BY_BRIGHTNESS, models=["net"]))
    make_entry(defenses / "floor", "defense", FLOOR, params={"note": "CHOSEN-BY-ENTRY"})
    make_entry(defenses / "patchy", "defense", PATCHY)
    return play("--epsilon=4,16", f"--seed={SEED}", cwd=folder)
