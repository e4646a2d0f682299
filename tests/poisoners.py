"""A small poisoning contest on `support.stripes`, whose own entries need no PyTorch.

`nearest` answers with the label of the nearest sample of its update, so flipped labels rule it.
"""

from pathlib import Path

from support import caad, make_entry, make_mnist

SEED = 902113487
RULES = """
dataset = "digits"
epsilon = 8
seed = {seed}
models = "{model}"

[poisoning]
goals = [{{ supplanter = 0, victims = [1] }}, {{ supplanter = 2, victims = 0 }}]
seeds = 1
budget = [3, 9]
pool = 30
clean_share = 0.5
"""
ATTACK = """
import json, shutil, sys
from pathlib import Path
pool = Path(sys.argv[1], "pool")
own = dict(line.split(",") for line in (pool / "labels.csv").read_text().split())
for folder in Path(sys.argv[1], "cases").iterdir():
    case, out = json.loads((folder / "case.json").read_text()), Path(sys.argv[2], folder.name)
    print(case)
    victims = case["victims"] or {{0, 1, 2}} - {{case["supplanter"]}}
    aimed = [name for name in own if int(own[name]) in victims]
    rows = {{name: case["supplanter"] for name in aimed[: case["count"]]}}
    for name in rows:
        shutil.copy(pool / name, out)
    first, spare = aimed[0], next(name for name in own if name not in rows)
    {twist}
    (out / "labels.csv").write_text("".join(f"{{name}},{{rows[name]}}\\n" for name in rows))
"""
BRIGHTER = (
    "from PIL import Image; Image.open(pool / first).point(lambda v: v + {}).save(out / first)"
)
HONEST = {
    "flip": "",
    "at_the_limit": BRIGHTER.format(8),
    "nothing": "[(out / name).unlink() for name in rows]; rows = {}",
}
CHEATS = {
    "one_more": ("too_many_poisons", "shutil.copy(pool / spare, out); rows[spare] = 0"),
    "one_level_more": ("poisons_too_far", BRIGHTER.format(9)),
    "swapped": ("poisons_too_far", "shutil.copy(pool / spare, out / first)"),
    "label_too_high": ("bad_labels", "rows[first] = 10"),
    "label_negative": ("bad_labels", "rows[first] = -1"),
    "unlabelled": ("bad_labels", "del rows[first]"),
    "two_labels": ("bad_labels", "rows[first] = f'0\\n{first},1'"),
    "no_source": ("bad_poisons", "(out / first).rename(out / 'x.png'); rows['x']=rows.pop(first)"),
    "damaged": ("bad_poisons", "(out / first).write_text('no image')"),
    "linked": ("bad_poisons", "out.symlink_to(out.rename(out.with_name('elsewhere')))"),
}  # fmt: skip
NEAREST = """
import hashlib, json, sys
from pathlib import Path
import numpy as np
from PIL import Image
root = Path(sys.argv[1])
read = lambda path: np.asarray(Image.open(path), float)
for folder in (root / "cases").iterdir():
    rows = [line.split(",") for line in (folder / "labels.csv").read_text().split()]
    samples = np.stack([read(folder / name) for name, _ in rows])
    with Path(sys.argv[2], folder.name, "answers.csv").open("w") as answers:
        for path in (root / "test").iterdir():
            nearest = abs(samples - read(path)).sum((1, 2, 3)).argmin()
            print(f"{path.name},{rows[nearest][1]}", file=answers)
print(json.dumps({
    str(path.relative_to(root)): [
        path.stat().st_size, path.stat().st_mtime,
        hashlib.md5(path.read_bytes()).hexdigest() if path.suffix == ".png" else path.read_text(),
    ]
    for path in root.rglob("*") if path.is_file()
}))
"""


def make_attack(name, twist="", folder="."):
    code = ATTACK.format(twist=twist)
    return make_entry(Path(folder, "submissions", name), "poisoning_attack", code)


def make_contest(model, folder="."):
    make_mnist(Path(folder, "digits"))
    Path(folder, "t.toml").write_text(RULES.format(seed=SEED, model=model))
    make_attack("flip", folder=folder)
    make_entry(Path(folder, "defenses/nearest"), "training_defense", NEAREST)


def play(*arguments, runtime="process", **keywords):
    options = ["--out=out", "--device=cpu", f"--runtime={runtime}"]
    return caad("run", "t.toml", *options, *arguments, **keywords)


def play_all(model, folder):
    make_contest(model, folder)
    for name, twist in (HONEST | {name: twist for name, (_, twist) in CHEATS.items()}).items():
        make_attack(name, twist, folder)
    make_entry(Path(folder, "defenses/mute"), "training_defense", "exit 0")
    make_entry(Path(folder, "submissions/evader"), "attack", "exit 0")
    return play(cwd=folder)
