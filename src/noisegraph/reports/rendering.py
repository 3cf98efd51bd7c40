"""What every page shares: one self-contained file with a theme, tables, and figures drawn by Vega-Lite.

A page is a template that extends `base.html` and uses the macros of `ui.html`:

    render("study.html", search=[Path(__file__).parent], scores=Figure("scores", spec, rows))

A spec names the theme's colours as `var(--ink)`, so that one drawing serves light and dark.
"""

import base64
import gzip
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import vl_convert
from pydantic_core import to_json

from noisegraph._version import __version__
from noisegraph.core.files import cache_folder, write_atomically

TEMPLATES = Path(__file__).with_name("templates")

Spec = dict[str, Any]


@dataclass(frozen=True)
class Figure:
    """A drawing that can be put on a page or saved.

    Attributes:
        name: The stem of its file when saved.
        spec: A Vega-Lite spec without data, sized for print. A page fits it to the screen.
        rows: Its data.
    """

    name: str
    spec: Spec
    rows: Sequence[Mapping[str, Any]]

    def image(self, kind: str) -> bytes:
        """The figure as "svg", "pdf" or "png", in the light theme."""
        if kind == "svg":
            return self._svg.encode()
        return vl_convert.svg_to_pdf(self._svg) if kind == "pdf" else vl_convert.svg_to_png(self._svg, scale=2)

    @cached_property
    def _svg(self) -> str:
        """Laying a figure out is most of the work, and every kind of image is converted from this."""
        bare = json.dumps({**self.spec, "config": theme()["vega"], "background": "white"})
        spec = json.loads(re.sub(r"var\(--([\w-]+)\)", lambda m: theme()["light"].get(m[1], m[0]), bare))
        return vl_convert.vegalite_to_svg(_json(spec | {"data": {"values": self.rows}}))


def render(template: str, *, search: Sequence[Path] = (), **context: Any) -> str:
    """A page from a template in `search` or in our own folder. Every value is escaped."""
    loader = jinja2.FileSystemLoader([*search, TEMPLATES])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    # Figures often share a spec or their rows. The page holds each distinct JSON text once, and a figure refers to it
    # by the index that `piece` returns.
    pieces: dict[str, int] = {}
    environment.globals.update(
        theme=theme(),
        version=__version__,
        source=lambda name: loader.get_source(environment, name)[0],
        piece=lambda value: pieces.setdefault(_json(value), len(pieces)),
        pieces=pieces,
        packed=_packed,
        plotting_library=_plotting_library,
    )
    return environment.get_template(template).render(context)


def slug(text: str) -> str:
    """Text as part of a file's name."""
    return re.sub(r"[^\w.=]+", "-", text).strip("-.")[:150]


@cache
def theme() -> dict[str, Any]:
    """The colours for "light" and "dark", and the "vega" config that every figure is drawn with."""
    return json.loads((TEMPLATES / "theme.json").read_bytes())


def _json(value: Any) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def _packed(pieces: Iterable[str]) -> str:
    """JSON texts as one array, in gzip and base64: a third of the size, and never read as markup."""
    return base64.b64encode(gzip.compress(f"[{','.join(pieces)}]".encode(), 3, mtime=0)).decode()


def _plotting_library() -> str:
    """Vega-Lite as one script. Bundling it takes longer than the rest of a report, so it is cached on disk."""
    path = cache_folder() / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return path.read_text(encoding="utf-8")
    script = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    with suppress(OSError):  # If the cache is read-only, the next report bundles it again.
        write_atomically(path, script.encode())
    return script
