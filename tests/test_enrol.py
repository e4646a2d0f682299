"""`caad new` and `caad add`, and the archives that strangers send."""

import gzip
import inspect
import io
import json
import random
import re
import runpy
import shlex
import stat
import tarfile
import zipfile
from pathlib import Path

import pytest

from caad import places
from caad.archive import MAX_GB
from caad.enrol import add_entry, new_entry
from caad.errors import CaadError
from caad.track import Kind
from caadkit import attacks
from support import ANSWER_ONE, BRIGHTEN, COPY, ROOT, caad, leaderboard, make_entry, play

ENTRY = {"metadata.json": '{"type": "attack", "entry_point": "run.sh"}', "run.sh": COPY}


def add(source, name=None, team=None, replace=False, max_gb=MAX_GB):
    return add_entry(Path(source), name=name, team=team, replace=replace, max_gb=max_gb)


def make_archive(name, members):
    """A member is its text, or (tar's type, link target). A list may hold a name twice."""
    members = members.items() if isinstance(members, dict) else members
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, content in members:
                info = zipfile.ZipInfo(path)
                if isinstance(content, tuple):
                    info.external_attr, content = (stat.S_IFLNK | 0o777) << 16, content[1]
                archive.writestr(info, content, zipfile.ZIP_DEFLATED)
        return name
    with tarfile.open(name, "w:gz") as archive:
        for path, content in members:
            info = tarfile.TarInfo(path)
            if isinstance(content, tuple):
                (info.type, info.linkname), content = content, ""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content.encode()))
    return name


def link(target):
    return tarfile.SYMTYPE, target


def everything(folder="."):
    return sorted(str(path) for path in Path(folder).rglob("*"))


@pytest.fixture
def inner(monkeypatch):
    """Work two levels down, so that a path that escapes still lands where the test looks."""
    top = Path.cwd()
    Path("a/b").mkdir(parents=True)
    monkeypatch.chdir("a/b")
    return top


@pytest.mark.parametrize("suffix", ["zip", "tar.gz"])
@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"../escaped": "x"}, "leads out"),
        ({"sub/../../../escaped": "x"}, "leads out"),
        ({"TOP/escaped": "x"}, "leads out"),
        ({"out": link("..")}, "link out leads out"),
        ({"out": link("TOP")}, "link out leads out"),
        ({"here": link("."), "out": link("here/..")}, "link out leads out"),
        ({"sub/up": link(".."), "sub/up/file": "x"}, "below a link"),
        ({"big": "0" * 1_100_000}, "more than 0.001 GB"),
        ({f"part{n}": "0" * 400_000 for n in range(3)}, "more than 0.001 GB"),
        ({"d/" * 101 + "file": "x"}, "100 levels"),
        ({"./run.sh": "x"}, "twice"),
    ],
)
def test_a_sly_archive_is_refused_with_nothing_written(inner, suffix, members, message):
    def placed(value):
        return (
            link(placed(value[1])) if isinstance(value, tuple) else value.replace("TOP", str(inner))
        )

    members = {placed(name): placed(content) for name, content in members.items()}
    archive = make_archive(f"team.{suffix}", ENTRY | members)
    before, stamp = everything(inner), Path.cwd().stat().st_mtime_ns
    with pytest.raises(CaadError, match=f"team.{suffix} is refused: .*{message}"):
        add(archive, max_gb=0.001)
    assert (everything(inner), Path.cwd().stat().st_mtime_ns) == (before, stamp)


@pytest.mark.parametrize(
    ("name", "members", "message"),
    [
        ("t.zip", {"..\\escaped": "x"}, "leads out"),
        ("t.zip", {"C:\\escaped": "x"}, "leads out"),
        ("t.tgz", {"hard": (tarfile.LNKTYPE, "../secret")}, "hard link"),
        ("t.tgz", {"big": "0" * 600_000, "again": (tarfile.LNKTYPE, "big")}, "more than"),
        ("t.tgz", {"pipe": (tarfile.FIFOTYPE, "")}, "neither a file nor a folder"),
        ("t.zip", {"metadata.json": "{"}, "Invalid JSON"),
    ],
)
def test_what_only_one_format_can_hold_is_refused_too(inner, name, members, message):
    make_archive(name, ENTRY | members)
    with pytest.raises(CaadError, match=message):
        add(name, max_gb=0.001)
    assert everything() == [name]


def test_the_size_limit_holds_by_default_and_is_read_from_the_headers():
    header = tarfile.TarInfo("weights")
    header.size = 9 << 30
    Path("bomb.tar").write_bytes(header.tobuf() + bytes(1024))
    assert "unpacks to more than 8 GB" in caad("add", "bomb.tar", code=1)
    assert everything() == ["bomb.tar"]


@pytest.mark.parametrize("name", ["team.zip", "team.tar.gz"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:50] + b"xxxx" + b[54:]]
)
def test_a_damaged_archive_is_named(name, damage):
    path = Path(make_archive(name, ENTRY))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(CaadError, match=f"{name} is not a readable zip or tar"):
        add(name)
    assert everything() == [name]


@pytest.mark.parametrize("name", ["red team.zip", "red team.tar.gz"])
def test_an_archive_from_a_mac_is_unwrapped_and_named_for_itself(name):
    members = {f"submission/final/{path}": text for path, text in ENTRY.items()}
    members |= {"submission/final/start": link("run.sh"), "submission/final/._run.sh": "x"}
    members |= {"__MACOSX/submission/final/metadata.json": "x", "submission/.DS_Store": "x"}
    assert add(make_archive(name, members)).folder == Path("submissions/red team")
    assert [path.name for path in map(Path, everything("submissions/red team"))] == [
        "metadata.json", "run.sh", "start",
    ]  # fmt: skip


def test_added_entries_play_for_their_team_and_a_replaced_one_is_kept(small_contest):
    make_entry("inbox/v1", "attack", COPY)
    make_entry("inbox/v2", "attack", BRIGHTEN.format(by=16))
    make_entry("inbox/guard", "defense", ANSWER_ONE)
    caad("add", "inbox/v1", "--name", "blade", "--team", "Red")
    add("inbox/guard", team="red")
    assert "--replace" in caad("add", "inbox/v2", "--name", "blade", code=1)
    kept = re.search(r"kept in (\S+)\.", caad("add", "inbox/v2", "--name", "blade", "--replace"))[1]
    assert COPY in Path(kept, "run.sh").read_text()

    make_archive("submissions/forgotten.zip", ENTRY)
    assert "forgotten.zip is packed" in play()
    row = leaderboard()["attack", "blade"]
    assert (row["team"], row["score"], row["answers"]) == ("Red", "4", "4")
    assert {name for _, name in leaderboard()} == {"blade", "copy", "guard", "reader"}


def test_an_entry_cannot_give_itself_a_team(small_contest):
    make_entry("inbox/red/submissions/sly", "attack", COPY, team="blue")
    Path("inbox/red/submissions/teams.json").write_text('{"sly": "blue"}')
    add("defenses/reader", team="blue")
    assert "teams.json is not read" in play("--entries", "inbox/red", "--entries", "defenses")
    assert [row["team"] for row in leaderboard().values()] == ["", "blue"]


def test_an_entry_gets_its_team_where_it_lies_and_an_old_version_can_come_back(small_contest):
    make_entry("submissions/red/wrapped", "defense", ANSWER_ONE)
    assert add("submissions/red", team="red").folder == Path("submissions/red/wrapped")
    kept = add(make_entry("v2", "attack", "true"), name="copy", replace=True).previous
    add(kept, name="copy", replace=True)
    play()
    assert leaderboard()["defense", "wrapped"]["team"] == "red"
    assert leaderboard()["attack", "copy"]["status"] == "ok"


def test_a_tar_that_is_damaged_past_its_first_files_is_refused():
    members = ENTRY | {"weights": random.Random(0).randbytes(9000).hex()}
    packed = Path(make_archive("team.tgz", members)).read_bytes()
    Path("team.tgz").write_bytes(packed[:-8] + bytes(4) + packed[-4:])  # Its checksum.
    Path("team.tar").write_bytes(gzip.decompress(packed)[: 4 * 512 + 100])
    for name in ("team.tgz", "team.tar"):
        with pytest.raises(CaadError, match="not a readable zip or tar"):
            add(name)


def test_a_zip_without_the_utf8_flag_keeps_its_names():
    path = Path(make_archive("team.zip", ENTRY | {"modXXle": "x"}))
    path.write_bytes(path.read_bytes().replace(b"modXXle", "modèle".encode()))
    assert (add(path).folder / "modèle").exists()


@pytest.mark.parametrize("name", ["", "../up", ".hidden", "baselines", "NWSec", "Copy", "a\nb"])
def test_a_name_that_would_hide_the_entry_or_clash_is_refused(small_contest, name):
    make_entry("inbox/team", "attack", COPY)
    before = everything()
    with pytest.raises(CaadError, match=r"cannot name an entry|is taken"):
        add("inbox/team", name=name, replace=True)
    assert everything() == before


def test_an_archive_of_several_entries_names_them():
    members = {f"{folder}/{path}": text for path, text in ENTRY.items() for folder in "ab"}
    with pytest.raises(CaadError, match="several entries: a, b"):
        add(make_archive("both.zip", members))


@pytest.mark.slow
def test_new_entries_of_each_kind_play_as_they_are(small_contest, tiny_model):
    for kind in ("attack", "targeted_attack", "defense"):
        assert "caad check" in caad("new", kind, f"my_{kind}")
    assert "exists already" in caad("new", "attack", "my_attack", code=1)
    assert "classifier, ensemble_vote" in caad("new", "defense", "d", "--from", "bim", code=1)
    Path("t.toml").write_text(f'models = ["{tiny_model}"]')
    play("t.toml", "--first-label", 1)
    ours = {key: row["status"] for key, row in leaderboard().items() if key[1].startswith("my_")}
    assert ours == {(kind, f"my_{kind}"): "ok" for kind in ("attack", "targeted_attack", "defense")}


@pytest.mark.slow
def test_the_three_commands_of_the_teams_page_reach_the_leaderboard():
    block = re.search(r"```sh\n(.*?)```", (ROOT / "docs/teams.md").read_text(), re.DOTALL)[1]
    commands = [shlex.split(line, comments=True) for line in block.splitlines()]
    assert [words[:2] for words in commands] == [["caad", each] for each in ("new", "check", "run")]
    for words in commands:
        caad(*words[1:])
    row = leaderboard("results/quick")["attack", commands[0][-1]]
    assert row["status"] == "ok" and int(row["rank"]) <= 3


@pytest.mark.parametrize("name", attacks.__all__)
def test_a_copy_of_an_attack_holds_the_method_with_the_kits_defaults(name, monkeypatch):
    folder = new_entry(Kind.ATTACK, "mine", name)
    calls = []
    monkeypatch.setattr("caadkit.entry.run_attack", lambda f, **how: calls.append((f, how)))
    for main in (folder / "main.py", places.BASELINES[name] / "main.py"):
        runpy.run_path(str(main), run_name="__main__")
    (copy, how), original = calls
    assert original == (getattr(attacks, name), how)
    assert inspect.getsource(copy) == inspect.getsource(original[0]) and copy != original[0]

    params = json.loads((places.BASELINES[name] / "metadata.json").read_text())["params"]
    for key in params.keys() - {"precision", "guesses"}:
        in_levels = key in how.get("in_levels", ()) and params[key]
        assert (params[key] / 255 if in_levels else params[key]) == copy.__kwdefaults__[key], key
