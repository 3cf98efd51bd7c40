"""Rewrites the generated parts of the manual from the classes and the leaderboard's scores: `make docs`.

A part lies between `<!-- generated: NAME -->` and `<!-- end -->`, where NAME is a function of this file.
"""

import json
import re
from pathlib import Path

import boards
import reference

from noisegraph.config.spec import BLOCKS, Options
from noisegraph.core.registry import COMPONENTS
from noisegraph.graph.samplers import SamplerParams
from noisegraph.params import Among, Range

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPES = {"integer": "integer", "number": "number", "boolean": "true, false", "string": "text", "array": "list"}
_FEW_LABELS = ("cora", "citeseer")
_POOLED_LABELS = ("cora-80-20", "citeseer-80-20")
_MANY_LABELS = ("amazon-computers", "amazon-photo", "minesweeper")
_REAL_NOISE = ("cora-gpt", "facebook-pages")


def settings():
    sections = {"Top level": Options, **{f"`{name}`": model for name, model in BLOCKS.items()}}
    sections["`training.sampler_params`"] = SamplerParams
    return "\n\n".join(f"### {title}\n\n{_parameters(model)}" for title, model in sections.items())


def method_table():
    rows = [
        (f"[`{c.name}`](#{c.name})", c.summary, "yes" * c.traits["minibatch"], c.traits["quadratic"] or "")
        for c in _built_in("method")
    ]
    return _table(("Method", "Idea", "Mini-batches", "Exact form is quadratic in"), rows)


def method_pages():
    pages = (
        f"## {c.name}\n\n{c.description}" + f"\n\n{_parameters(c.params)}" * bool(c.params.model_fields)
        for c in _built_in("method")
    )
    return "\n\n".join(pages)


def noise_table():
    return _table(("`noise.type`", "What changes"), [(f"`{c.name}`", c.summary) for c in _built_in("noise")])


def api():
    return reference.page()


def few_labels():
    return _table(*boards.leaderboard(*_FEW_LABELS))


def pooled_labels():
    return _table(*boards.leaderboard(*_POOLED_LABELS))


def amazon_computers():
    return _table(*boards.leaderboard("amazon-computers"))


def amazon_photo():
    return _table(*boards.leaderboard("amazon-photo"))


def minesweeper():
    return _table(*boards.leaderboard("minesweeper"))


def cora_gpt():
    return _table(*boards.leaderboard("cora-gpt"))


def facebook_pages():
    return _table(*boards.leaderboard("facebook-pages"))


def agreement():
    return _table(*boards.agreement(_REAL_NOISE, _FEW_LABELS))


def leads():
    synthetic = (*_FEW_LABELS, *_POOLED_LABELS, *_MANY_LABELS)
    means = {
        "Mean of the noisy public splits": _FEW_LABELS,
        "Mean of the noisy 80/20 splits": _POOLED_LABELS,
        "Mean of the noisy boards with many labels": _MANY_LABELS,
        "Mean of all the synthetic noise": synthetic,
        "Mean of the real noise": _REAL_NOISE,
    }
    return _table(*boards.leads([*synthetic, *_REAL_NOISE], means))


def records():
    return _table(*boards.records())


def gains():
    return _table(*boards.gains())


def orderings():
    return _table(*boards.orderings())


def _built_in(kind):
    return [component for component in COMPONENTS[kind].values() if component.built_in]


def _parameters(model):
    schemas = model.model_json_schema()["properties"]
    rows = [
        (
            f"`{name}`",
            _default(field, schemas[name]),
            _values(schemas[name]),
            (field.description or "") + _search(field),
        )
        for name, field in model.model_fields.items()
        if field.description
    ]
    return _table(("Key", "Default", "Values", "Meaning"), rows)


def _default(field, schema):
    return "required" if field.is_required() else "`" + json.dumps(schema.get("default")).strip('"') + "`"


def _values(schema):
    if "anyOf" in schema:
        return ", ".join(dict.fromkeys(filter(None, map(_values, schema["anyOf"]))))
    if choices := schema.get("enum", [schema["const"]] if "const" in schema else None):
        return ", ".join(map(str, choices))
    limits = [f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if abs(schema.get(key, 1e9)) < 1e9]
    return " ".join([_TYPES.get(schema.get("type"), ""), " and ".join(limits)]).strip()


def _search(field):
    for note in field.metadata:
        if isinstance(note, Range):
            return f" *Tuned from {note.low:g} to {note.high:g}.*"
        if isinstance(note, Among):
            return " *Tuned.*"
    return ""


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def regenerated(text):
    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}\n{globals()[match[2]]()}\n\n{match[3]}",
        text,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        if (new := regenerated(old := page.read_text(encoding="utf-8"))) != old:
            page.write_text(new, encoding="utf-8")
