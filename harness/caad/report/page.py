"""report.html: one file with its styles, scripts and pictures, which needs no network."""

import base64
import hashlib
import json
import shlex
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from caad import places
from caad.errors import CaadError
from caad.output.columns import by_track, columns_of, page_columns, remarks
from caad.output.views import printable
from caad.report.chart_data import chart_data
from caad.report.pictures import Gallery, gallery
from caad.results import Results
from caad.standing import Standing
from caad.status import Status
from caad.store import Store

NAME = "report.html"
_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("elements.js", "tables.js", "charts.js", "examples.js", "confusion.js", "heat_maps.js")


def render(results: Results, store: Store | None) -> bytes:
    """A page with no `store` is for the public: `results` must be fit for that."""
    examples = results.record.get("examples", [])
    pictures = gallery(examples, store) if store else Gallery([], [])
    ours = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    scripts = _plotly(), f'"use strict";\n{ours}'
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"command": shlex.join, "setting": _setting}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").render(
        results=results,
        public=store is None,
        tracks=by_track(results.leaderboard),
        columns=columns_of(by_track(results.leaderboard)),
        page_columns=page_columns,
        remarks=remarks,
        failures=_failures(results, store),
        lost_examples=len(examples) - len(pictures.examples),
        data=chart_data(results, pictures),
        scripts=list(map(Markup, scripts)),
        script_hashes=list(map(_script_hash, scripts)),
    )
    body = page.encode()
    return body + _seal(body)


def is_untouched(path: Path) -> bool:
    """Whether the file is a page as some version of caad wrote it."""
    data = path.read_bytes() if path.is_file() else b""
    return data.endswith(_seal(data[: -len(_seal(b""))]))


def _seal(body: bytes) -> bytes:
    return f"\n<!-- {hashlib.sha256(body).hexdigest()} -->\n".encode()


def _plotly() -> str:
    for path in places.package_files("plotly", "package_data/plotly.min.js"):
        return path.read_text(encoding="utf-8")
    raise CaadError("The report's charts need plotly: pip install plotly, and run this again.")


def _script_hash(script: str) -> str:
    """The page's policy lets no other script run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _as_text(value: object) -> object:
    if value is None:
        return ""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        given = {key: each for key, each in value.items() if each is not None}
        return ", ".join(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in given.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _failures(results: Results, store: Store | None) -> list[tuple[Standing, str]]:
    """Each with the end of the log of a job that failed in that way."""
    keys = {(j["track"], j["entry"], j["status"]): j["key"] for j in results.record.get("jobs", [])}

    def log(row: Standing) -> str:
        key = keys.get((row.track, row.entry, row.status))
        return "\n".join(store.log_end(key)) if store and key and store.has(key) else ""

    return [(row, log(row)) for row in results.leaderboard if row.status != Status.OK]
