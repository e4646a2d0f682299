"""How files reach a node, and how long it keeps them."""

import os
from pathlib import Path

import pytest

pytest.importorskip("ray")

from caad.executors import courier
from caad.executors.depot import Depot
from caad.executors.parcels import Parcel


@pytest.mark.parametrize("piece", [1, 3, 4, 7, 100])
def test_files_arrive_whole_in_pieces_of_any_size(monkeypatch, piece):
    monkeypatch.setattr(courier, "PIECE_BYTES", piece)
    sent = {"a": b"1234", "empty": b"", "deep/er/b": b"567", "last": b"89abcdef"}
    files = {name: Path(str(number)) for number, name in enumerate(sent)}
    for name, path in files.items():
        path.write_bytes(sent[name])
    sizes = []

    def write(parts):
        sizes.append(sum(len(data) for _, data in parts))
        courier._append(Path("there"), parts)

    courier._carry(lambda start: courier._read(files, start), write)
    assert {name: Path("there", name).read_bytes() for name in sent} == sent
    assert max(sizes) <= piece


def test_a_node_fetches_a_batch_once_until_room_is_short_and_keeps_those_in_use(small_disk):
    fetched = []

    def fetch(files, folder):
        fetched.append(folder.name)
        (folder / "image").write_bytes(os.urandom(1 << 20))

    depot, parcels = (
        Depot(small_disk / "depot", fetch),
        [Parcel(n, {}, [], {}) for n in "abcdefghijklmn"],
    )
    with depot.holding(parcels[0]) as held:
        for parcel in [*parcels[:3], *parcels, parcels[-1]]:
            with depot.holding(parcel) as folder:
                assert (folder / "image").exists()
        assert (held / "image").exists()
    assert "".join(fetched) == "abcdefghijklmn"
    with depot.holding(parcels[1]):
        assert fetched[-1] == "b"
