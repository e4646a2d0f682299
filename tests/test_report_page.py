"""report.html in headless Chromium, with no network."""

import base64
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import finals
from caad.images import write_batch
from league import SEED
from support import BRIGHTEN, BY_BRIGHTNESS, caad, make_entry, play, read_csv
from test_formats import RUN_1

CELLS = """rows => rows.map(row => Object.fromEntries([...row.cells].map(
    cell => [cell.classList[0], [cell.dataset.value, cell.textContent]])))"""
HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "<script>alert(2)<",
    "<b>&lt;\"'%{x}<!--",
    "[bold red]rich[",
    "\x1b[2J\x9b\u202eescape",
    "a,b;=2+2",
    "中文队",
    "=1+1",
]


def board(page, track):
    return page.locator(f"#board-{track} tbody tr").evaluate_all(CELLS)


def names(page, track):
    return [row["entry"][1] for row in board(page, track)]


def choose(page, attack, defense, tap=False):
    """By pointing where the row's name and the column's cross."""
    part = page.locator("#pairs-attack")
    plot = part.locator(".plot")
    row = part.locator(".attacks li").get_by_text(attack, exact=True).bounding_box()
    column = part.locator(".defenses li").get_by_text(defense, exact=True).bounding_box()
    box = plot.bounding_box()
    x, y = column["x"] + column["width"] / 2, row["y"] + row["height"] / 2
    (plot.tap if tap else plot.click)(position={"x": x - box["x"], "y": y - box["y"]})
    return part


def pixels(image):
    data = base64.b64decode(image.get_attribute("src").partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(data))).astype(int)


@pytest.mark.parametrize("folder", ["out", "out/public"])
def test_the_numbers_are_those_of_the_csvs(league, open_page, folder):
    caad("report", "out", "--public")
    page, rows = open_page(f"{folder}/report.html"), read_csv("out/leaderboard.csv")
    tracks = "attack", "targeted_attack", "defense"
    shown = [row for track in tracks for row in board(page, track)]
    for cells, row in zip(shown, rows, strict=True):
        assert len(cells) >= 13
        assert {name: value for name, (value, _) in cells.items()}.items() <= row.items()
        if row["rank"]:
            low, rate, high = (100 * float(row[key]) for key in ("ci_low", "rate", "ci_high"))
            assert cells["rate"][1] == f"{rate:.1f}%"
            assert cells["ci_low"][1] == f"{low:.1f}-{high:.1f}%"

    part = page.locator("#pairs-attack")
    attacks, defenses = (
        part.locator(f".{s} li").all_inner_texts() for s in ("attacks", "defenses")
    )
    rates = {(p["track"], p["attack"], p["defense"], p["epsilon"]): float(p["rate"])
             for p in read_csv("out/pairs.csv")}  # fmt: skip
    for epsilon in "4", "16":
        part.locator("[name=epsilon]").select_option(epsilon)
        expected = [[rates["attack", a, d, epsilon] for d in defenses] for a in attacks]
        assert part.locator(".plot").evaluate("plot => plot.data[0].z") == expected

    def drawn(chart, axis):
        plot = page.locator(f"[data-chart={chart}][data-track=defense] .plot")
        return plot.evaluate(f"plot => plot.data.map(trace => trace.{axis}).reverse()")

    ours = [row for row in rows if row["track"] == "defense"]
    assert drawn("levels", "y") == [[float(r["rate_at_4"]), float(r["rate_at_16"])] for r in ours]
    assert drawn("time", "x") == [[float(row["seconds_per_image"])] for row in ours]


def test_a_header_sorts_its_table_and_empty_cells_stay_last(league, open_page):
    page = open_page()
    assert names(page, "defense") == ["floor", "patchy", "rounder"]
    clean = page.locator("#board-defense").get_by_role("button", name="clean")
    clean.click()
    assert names(page, "defense") == ["floor", "rounder", "patchy"]
    clean.press("Enter")
    assert names(page, "defense") == ["patchy", "floor", "rounder"]
    score = page.locator("#board-attack").get_by_role("button", name="score")
    for expected in ["bright", "copy", "crash", "lost"], ["copy", "crash", "bright", "lost"]:
        score.click()  # 12 and 4, which as text would sort the other way.
        assert names(page, "attack") == expected


@pytest.mark.parametrize("width", [390, 1440])
def test_choosing_a_cell_shows_that_pairs_examples(league, open_page, width):
    page = open_page(width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    part = choose(page, "bright", "rounder", tap=width < 600)
    assert part.locator(".verdict").inner_text() == "50.0% wrong answers: 8 of 16 (white-box)"
    example = part.locator(".example").first
    clean, adversarial, difference = map(pixels, example.locator("img").all())
    assert np.all(adversarial - clean == 16) and np.all(difference == 255)
    label = clean[0, 0, 0] // 20
    fish = {3: "great white shark", 4: "tiger shark", 5: "hammerhead", 6: "electric ray"}
    text = example.inner_text()
    assert f"✓ {fish[label]} ({label})" in text and f"✗ {fish[label + 1]} ({label + 1})" in text
    assert "Fooled" in text and f"photo{label}" in text and "×8" in text
    assert example.locator("img").first.evaluate("image => image.decode().then(() => 1)") == 1

    choose(page, "copy", "floor", tap=width < 600)
    assert part.locator(".verdict").inner_text() == "0.0% wrong answers: 0 of 16 (transfer)"
    assert "Held" in example.inner_text()
    assert np.all(pixels(example.locator("img").last) == 128)


def test_failures_and_settings_are_on_the_page(league, open_page):
    page = open_page()
    failures = page.locator("#failures").text_content()
    assert all(word in failures for word in ("exit code 3", "PRINTED-BY-ENTRY", "WRITTEN-BY-ENTRY"))
    settings = page.locator("#settings")
    assert str(SEED) not in settings.inner_text()
    settings.get_by_text("To repeat this run").click()
    assert f"--epsilon=4,16 --seed={SEED}" in settings.inner_text()


def test_names_stay_text_on_the_page_in_the_terminal_and_in_the_csvs(open_page):
    for label, name in enumerate(HOSTILE):
        make_entry(Path("submissions", name), "attack", BRIGHTEN.format(by=label))
        Path("data", name).mkdir(parents=True)
        Image.new("RGB", (8, 8), (20 * label, 0, 0)).save(Path("data", name, f"{name}.png"))
    make_entry(Path("defenses", HOSTILE[0]), "defense", BY_BRIGHTNESS)
    make_entry("defenses/loud", "defense", "echo '</pre></script><img src=x>'; exit 1")
    Path("data/classes.txt").write_text("\n".join(HOSTILE))
    output = play("--epsilon=4,16", "--first-label=0", env={"COLUMNS": "200"})
    plain = [name.translate(dict.fromkeys([0x1B, 0x9B, 0x202E], 0xFFFD)) for name in HOSTILE]
    assert all(name in output for name in plain) and not {"\x1b", "\x9b", "\u202e"} & set(output)

    caad("report", "out", "--public")
    for path in Path("out").rglob("*.csv"):
        text = path.read_text()
        assert not any(bad in f"\n{text}" for bad in ("\n=", ",=", ";=", '"=', "\x1b")), path
    listed = {row["entry"].replace("'=", "=") for row in read_csv("out/leaderboard.csv")}
    assert listed == {*plain, "loud"}

    page = open_page()
    assert sorted(names(page, "attack")) == sorted(plain)
    part = choose(page, HOSTILE[0], HOSTILE[0])
    example = part.locator(".example").first
    name = plain[pixels(example.locator("img").first)[0, 0, 0] // 20]
    assert (
        f"true class {name}" in example.text_content() and f"{name}/{name}" in example.inner_text()
    )
    rows = part.locator(".attacks li").all_text_contents()
    for name in HOSTILE[:3]:
        height = part.locator(".plot").bounding_box()["height"] / len(rows)
        part.locator(".plot").hover(position={"x": 30, "y": (rows.index(name) + 0.5) * height})
        page.locator(".hovertext", has_text=name).wait_for(timeout=5000)
    assert "</pre></script><img src=x>" in page.locator("#failures").text_content()
    assert page.locator("img:not(.example img), main script").count() == 0


@pytest.mark.slow
def test_the_page_opens_without_the_store_and_for_a_run_of_an_early_release(league, open_page):
    shutil.rmtree("out/store")
    (past,) = Path("out/runs").iterdir()
    caad("report", past)
    page = open_page(past / "report.html")
    assert "no longer in the store" in page.locator("#pairs").inner_text()
    assert "8 of 16" in choose(page, "bright", "rounder").locator(".verdict").inner_text()

    Path("run.json").write_text(RUN_1)
    caad("report", ".")
    caad("report", ".", "--public")
    for path in "report.html", "public/report.html":
        assert board(open_page(path), "defense")[0]["rate"] == ["0.533333", "53.3%"]


@pytest.mark.slow
@pytest.mark.parametrize("broken", ["submissions/copy", "defenses/reader"])
def test_a_run_with_nothing_scored_has_a_page(small_contest, open_page, broken):
    Path(broken, "metadata.json").write_text("{")
    play(code=1)
    assert "unscored" in open_page().locator("#failures").inner_text()


@pytest.mark.slow
def test_the_field_of_the_2017_finals_fits_one_page(open_page, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(320, 150, 150, 3), dtype=np.uint8)
    photographs = [tmp_path / "noise" / name for name in write_batch(noise, tmp_path / "noise")]
    finals.write_contest(tmp_path, photographs, 320, finals.FIELD)
    finals.fill_store(tmp_path)
    output = caad(*finals.RUN.split())
    assert "0 jobs ran" in output and "5,341,440 rows" in output
    assert not Path("out/all_classification.csv").exists()
    assert Path("out/report.html").stat().st_size < 25e6

    page = open_page()
    attack, defense = names(page, "attack")[-1], names(page, "defense")[-1]
    part = page.locator("#pairs-attack")
    part.locator(".scroller").evaluate("box => box.scrollTo(1e5, 1e5)")
    choose(page, attack, defense)
    pairs = {(p["attack"], p["defense"]): p["score"] for p in read_csv("out/pairs.csv")}
    assert f"{pairs[attack, defense]} of 320" in part.locator(".verdict").inner_text()
    assert part.locator(".example img").count() == 6
