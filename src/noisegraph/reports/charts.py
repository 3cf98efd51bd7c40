"""Vega-Lite specs for the kinds of chart that reports use. Each names the fields that its rows must have.

A row may hold lists of equal length in place of many rows, which keeps a page small.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

from noisegraph.reports.rendering import Spec

# Colour is never the only cue: verdicts also differ in shape, and lines in their dashes.
_VERDICTS = {
    "better": ("var(--blue)", "triangle-up"),
    "unclear": ("var(--grey)", "circle"),
    "worse": ("var(--orange)", "triangle-down"),
    "baseline": ("var(--ink)", "diamond"),
}
_LINES = (
    ("var(--grey)", [1, 0]),
    ("var(--blue)", [1, 0]),
    ("var(--orange)", [5, 3]),
    ("var(--green)", [2, 2]),
)
_IN_ORDER = {"field": "order", "op": "min"}
_METHOD = {"field": "method", "type": "nominal", "title": "Method"}


def forest(title: str, count: int, *, differences: bool, legend: bool) -> Spec:
    """A forest plot: each method's mean and interval, with a tick for each run or, for differences, a line at zero.

    Fields: method, order, verdict, and either mean, low, high and a list runs, or gap, gap_low and gap_high.
    """
    centre, low, high = ("gap", "gap_low", "gap_high") if differences else ("mean", "low", "high")
    row = {"y": _METHOD | {"sort": _IN_ORDER, "title": None}}
    tooltip = [_METHOD, _number(centre, title), _number(low, "From"), _number(high, "To")]
    colour = _verdict(legend=legend)["color"]
    zero = {
        "transform": [{"filter": "datum.order == 0"}],
        "mark": {"type": "rule", "color": "var(--ink)"},
        "encoding": {"x": {"datum": 0, "type": "quantitative"}},
    }
    runs = {
        "transform": [{"flatten": ["runs"]}],
        "mark": {"type": "tick", "color": "var(--faint)", "opacity": 0.55, "size": 9, "aria": False},
        "encoding": row | {"x": _axis("runs", title)},
    }
    interval = {
        "mark": {"type": "rule", "strokeWidth": 2.5, "strokeCap": "round"},
        "encoding": row | {"x": _axis(low, title), "x2": {"field": high}, "color": colour},
    }
    point = _points(row | {"x": _axis(centre, title), "tooltip": tooltip}, legend=legend)
    return {"width": 340, "height": 25 * count, "layer": [zero if differences else runs, interval, point]}


def labelled_scatter(x: tuple[str, str], y: tuple[str, str], count: int, log_of: Sequence[float] = ()) -> Spec:
    """A point for each of `count` methods. Names stand in a column at the side, where they cannot collide.

    Fields: method, verdict, and the first item of `x` and of `y`; the second is the axis title.
    With `log_of`, the x axis is logarithmic and spans those values.
    """
    across = _axis(*x) | (_logarithmic(log_of) if log_of else {"axis": {"grid": False}})
    position = {"x": across, "y": _axis(*y) | {"axis": {"grid": False}}}
    return {
        "width": 300,
        "height": max(220, 20 * count),
        "transform": [{"filter": {"and": [{"field": x[0], "valid": True}, {"field": y[0], "valid": True}]}}],
        "layer": [_names(position), _points(position | {"tooltip": [_METHOD, _number(*x), _number(*y)]})],
    }


def against_noise(title: str, panels: int) -> Spec:
    """A panel for each method. Fields: method, order, and lists rate, mean, low, high and baseline."""
    rate = _axis("rate", "Noise rate (%)") | {"scale": {"zero": False, "nice": False, "padding": 6}}
    band = {"y": _axis("low", title), "y2": {"field": "high"}}
    tooltip = [_METHOD, _number("rate", "Noise rate (%)"), _number("mean", title)]
    layers = [
        {"mark": {"type": "area", "opacity": 0.2}, "encoding": band},
        {
            "mark": {"type": "line", "color": "var(--ink)", "strokeWidth": 1, "strokeDash": [4, 3]},
            "encoding": {"y": _axis("baseline", title)},
        },
        {
            "mark": {"type": "line", "point": True},
            "encoding": {"y": _axis("mean", title), "tooltip": tooltip},
        },
    ]
    panel = {"encoding": {"x": rate}, "layer": layers}
    return _panels("method", panel, panels, [{"flatten": ["rate", "mean", "low", "high", "baseline"]}])


def curves(
    series: Mapping[str, str],
    title: str | None,
    panels: int,
    *,
    own_scales: bool = False,
    marked: bool = False,
) -> Spec:
    """Up to four lines in each panel; `series` gives each field's name in the legend. A null leaves a gap.

    Fields: panel, order, and the lists epoch and each of the series.
    """
    names = list(series.values())
    colours, dashes = zip(*_LINES[: len(names)], strict=True)
    line = {"field": "series", "type": "nominal", "title": None, "sort": names}
    panel = {
        "mark": {"type": "line", "strokeWidth": 1.6, "aria": False, "point": marked},
        "encoding": {
            "x": _axis("epoch", "Epoch") | {"scale": {"nice": False}, "axis": {"tickMinStep": 1, "grid": False}},
            "y": _axis("value", title) | {"scale": {"zero": False}},
            "color": line
            | {
                "scale": {"domain": names, "range": colours},
                "legend": {"symbolSize": 300, "symbolType": "stroke", "symbolStrokeWidth": 2},
            },
            "strokeDash": line | {"scale": {"domain": names, "range": dashes}},
        },
    }
    transform = [
        {"flatten": ["epoch", *series], "as": ["epoch", *names]},
        {"fold": names, "as": ["series", "value"]},
    ]
    return _panels("panel", panel, panels, transform, "y" if own_scales else "")


def against_measures(title: str, measures: Sequence[str]) -> Spec:
    """A scatter plot of the score against each oversmoothing measure.

    Fields: the lists score, method and one for each measure. The list method is shorter than the others: the points
    that it names are the methods' means, and the rest are single runs.
    """

    def either(mean: Any, run: Any) -> dict[str, Any]:
        return {"condition": {"test": "datum.named", "value": mean}, "value": run}

    encoding = {
        "x": _axis("value", None) | {"axis": {"format": ".5~g", "tickCount": 3}},
        "y": _axis("score", title),
        "color": either("var(--blue)", "var(--grey)"),
        "size": either(50, 12),
        "opacity": either(1, 0.35),
        "order": {"field": "named", "type": "quantitative"},
        "tooltip": {"condition": {"test": "datum.named"} | _METHOD, "value": None},
    }
    transform: list[Spec] = [
        {"flatten": ["method", "score", *measures]},
        {"fold": measures, "as": ["panel", "value"]},
        {"calculate": "+isValid(datum.method)", "as": "named"},
        {"calculate": f"indexof({list(measures)}, datum.panel)", "as": "order"},
    ]
    panel = {"height": 150, "mark": {"type": "circle", "aria": False}, "encoding": encoding}
    return _panels("panel", panel, len(measures), transform, "x")


def parallel(axes: Sequence[str], count: int) -> Spec:
    """Parallel coordinates. Fields: method, verdict, and a list level, from 0 to 1 for each of `axes`."""
    across = {"domain": False, "ticks": False, "grid": True, "labelAngle": -35}
    up = {"values": [0, 1], "labelExpr": "datum.value ? 'highest' : 'lowest'", "grid": False}
    scale = {"domain": axes, "padding": 0.5}
    position = {
        "x": {"field": "axis", "type": "nominal", "title": None, "scale": scale, "axis": across},
        "y": _axis("level", None) | {"axis": up},
    }
    lines = {
        "mark": {"type": "line", "strokeWidth": 1.3, "opacity": 0.8},
        "encoding": position | {"detail": _METHOD, "color": _verdict()["color"], "tooltip": [_METHOD]},
    }
    return {
        "width": 320,
        "height": max(220, 20 * count),
        "transform": [{"calculate": repr(list(axes)), "as": "axis"}, {"flatten": ["axis", "level"]}],
        "layer": [_names(position, {"filter": {"field": "axis", "equal": axes[-1]}}), lines],
    }


def predicted(title: str) -> Spec:
    """Fitted against actual values, with the line on which they agree. Fields: lists actual and fitted."""
    actual, fitted = _axis("actual", title), "Predicted by the regression"
    diagonal = {
        "transform": [{"aggregate": [{"op": op, "field": "actual", "as": op} for op in ("min", "max")]}],
        "mark": {"type": "rule", "color": "var(--ink)", "strokeDash": [4, 3]},
        "encoding": {
            "x": _axis("min", title),
            "y": _axis("min", fitted),
            "x2": {"field": "max"},
            "y2": {"field": "max"},
        },
    }
    runs = {
        "mark": {"type": "circle", "size": 20, "opacity": 0.5, "aria": False},
        "encoding": {"x": actual, "y": _axis("fitted", fitted)},
    }
    return {
        "width": 300,
        "height": 240,
        "transform": [{"flatten": ["actual", "fitted"]}],
        "layer": [diagonal, runs],
    }


def _axis(field: str, title: str | None) -> dict[str, Any]:
    scale = {"zero": False, "padding": 10, "nice": False}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale}


def _logarithmic(values: Sequence[float]) -> dict[str, Any]:
    """A log axis with ticks at 1, 2 and 5 times each power of ten. Vega's default can leave a short axis bare."""
    low, high = min(values), max(values)
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    ticks = [float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5)]
    ticks = ticks[bisect_left(ticks, low) - 1 : bisect_right(ticks, high) + 1]
    return {
        "scale": {"type": "log", "domain": [ticks[0], ticks[-1]], "nice": False},
        "axis": {"values": ticks, "format": ".5~g", "tickCount": 99, "grid": False, "labelOverlap": "greedy"},
    }


def _number(field: str, title: str) -> dict[str, Any]:
    return {"field": field, "type": "quantitative", "title": title}


def _verdict(*, legend: bool = False) -> dict[str, Any]:
    by_verdict = {"field": "verdict", "type": "nominal", "legend": {"title": None} if legend else None}
    ranges = zip(("color", "shape"), zip(*_VERDICTS.values(), strict=True), strict=True)
    return {channel: by_verdict | {"scale": {"domain": list(_VERDICTS), "range": values}} for channel, values in ranges}


def _points(encoding: Mapping[str, Any], *, legend: bool = False) -> Spec:
    mark = {
        "type": "point",
        "filled": True,
        "size": 105,
        "opacity": 1,
        "stroke": "var(--paper)",
        "strokeWidth": 0.8,
    }
    return {"mark": mark, "encoding": {**encoding, **_verdict(legend=legend)}}


def _names(position: Mapping[str, Any], *filters: Spec) -> Spec:
    """A column of names at the right, in the order of the points' heights and joined to them by dashed lines."""
    slot = {"value": {"expr": "(datum.slot - 0.5) / datum.slots * height"}}
    leader = {
        "mark": {
            "type": "rule",
            "color": "var(--faint)",
            "strokeWidth": 0.7,
            "strokeDash": [2, 2],
            "aria": False,
        },
        "encoding": {**position, "x2": {"value": {"expr": "width + 12"}}, "y2": slot},
    }
    name = {
        "mark": {"type": "text", "align": "left"},
        "encoding": {"x": {"value": {"expr": "width + 16"}}, "y": slot, "text": _METHOD},
    }
    downwards = {"field": position["y"]["field"], "order": "descending"}
    transform = [
        *filters,
        {"window": [{"op": "row_number", "as": "slot"}], "sort": [downwards]},
        {"joinaggregate": [{"op": "count", "as": "slots"}]},
    ]
    return {"transform": transform, "layer": [leader, name]}


def _panels(field: str, panel: Spec, count: int, transform: Sequence[Spec], own_scale: str = "") -> Spec:
    return {
        "transform": transform,
        "facet": {"field": field, "type": "nominal", "sort": _IN_ORDER, "title": None},
        "columns": min(count, 5),
        "spacing": 18,
        # A shared x axis would also stand under the empty places of the last row.
        "resolve": {"axis": {"x": "independent"}, "scale": {own_scale: "independent"} if own_scale else {}},
        "usermeta": {"panels": count},
        "spec": {"width": 160, "height": 115} | panel,
    }
