"""Tournament files and options: a mistake stops the run at once, and is named."""

from pathlib import Path

import pytest

from caad import places
from caad.errors import CaadError
from caad.lineup import assemble
from caad.options import Options
from caad.tournament import CAAD_TRIO, load_tournament
from support import COPY, ROOT, caad, make_entry, play


def lineup(text="", paths=()):
    Path("t.toml").write_text(text)
    return assemble(load_tournament("t.toml", {}), Options(out=Path("out"), entries=paths))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epsilom = 16", "epsilom: unknown key"),
        ("epsilon = 0.03", "epsilon.0: .*integer"),
        ("epsilon = 300", "from 0 to 255"),
        ("[attacks.bim", "not valid TOML"),
        ("[attacks.bim]\nstep_count = 3", r"\[attacks.bim\].*'step_count'.*steps, step"),
        ("[attacks.bim]\nsteps = 2.5", "steps is 2.5"),
        ("[attacks.nwsec]\nnoise = nan", "noise is nan"),
        ("[attacks.nwsek]", "neither a baseline"),
        ("[targeted_attacks.noop]", "is attack, not targeted_attack"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, message):
    with pytest.raises(CaadError, match=message):
        lineup(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--epsilon", "8/255"], "--epsilon takes whole numbers"),
        (["--trust", "nobody"], "--trust names nobody"),
        (["--model", "timm/unused=x"], "--model names timm/unused"),
        (["--entries", "data"], "no metadata.json"),
        (["--entries", "defenses"], "no attack to play"),
        (["--dataset", "absent"], "neither a folder, nor a zip"),
        (["--jobs", 9999], "a core of its own"),
    ],
)
def test_a_mistake_in_the_options_is_named(small_contest, options, message):
    assert message in play(*options, code=1)


def test_names_that_differ_only_in_case_are_refused_with_both_paths():
    make_entry("submissions/BIM", "attack", COPY)
    with pytest.raises(CaadError, match=r"baselines/bim and .*submissions/BIM"):
        lineup("[attacks.bim]")


def test_entries_that_name_no_model_get_the_trio():
    nwsec, noop = lineup("[attacks.nwsec]\n[attacks.noop]")
    assert (nwsec.models, noop.models) == (list(CAAD_TRIO), None)


def test_only_the_shipped_folders_are_trusted_as_baselines():
    make_entry("elsewhere/baselines/bim", "attack", COPY, trusted=True)
    noop, impostor = lineup("[attacks.noop]", [Path("elsewhere")])
    assert (noop.trusted, impostor.trusted) == (True, False)


def test_the_list_of_baselines_is_that_of_the_folders():
    folders = {path.parent for path in ROOT.glob("*/baselines/*/metadata.json")}
    assert set(places.BASELINES.values()) == folders


def test_caad2018_names_the_model_that_cannot_be_had_before_any_job(server, own_cache):
    server.otherwise = 403
    output = caad("run", "caad2018", "--runtime=process", env={"HF_ENDPOINT": server.url}, code=1)
    assert f"The model {CAAD_TRIO[0]} cannot be had" in output
    assert f"--model {CAAD_TRIO[0]}=FOLDER" in output
    assert not list(Path("results/caad2018/store/jobs").iterdir())
