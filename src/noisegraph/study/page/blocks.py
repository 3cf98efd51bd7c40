"""The building blocks of a study's page, which render as both HTML and Markdown. Their text is always escaped."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from noisegraph.reports import escape, formats
from noisegraph.reports.rendering import Figure, render
from noisegraph.reports.tables import TextTable


@dataclass(frozen=True)
class Text:
    """A heading or a paragraph. A `quote` keeps its line breaks, and `code` is a command for the reader to copy."""

    kind: Literal["h1", "h2", "h3", "verdict", "caution", "byline", "paragraph", "caption", "quote", "code"]
    text: str


@dataclass(frozen=True)
class BulletList:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """A list of names with their values. Names whose value is empty are left out."""

    values: Mapping[str, str]


@dataclass(frozen=True)
class CaptionedFigure:
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Panel:
    """Blocks that belong together: a `card` with a badge, a `fold` that starts closed, or a `pair` side by side."""

    kind: Literal["card", "fold", "pair"]
    blocks: Sequence["Block"]
    title: str = ""
    badge: str = ""


Block = Text | BulletList | Facts | TextTable | CaptionedFigure | Panel


def html(title: str, blocks: Sequence[Block]) -> str:
    search = [Path(__file__).with_name("templates")]
    return render("study.html", search=search, title=title, blocks=blocks, type_of=lambda block: type(block).__name__)


def markdown(blocks: Iterable[Block]) -> str:
    """The blocks as Markdown. Figures are left out, since each stands beside a table of its numbers."""
    return "\n\n".join(filter(None, map(_markdown, blocks)))


def _markdown(block: Block) -> str:
    match block:
        case Text("quote" | "code", text):
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
            return f"{fence}{'sh' if block.kind == 'code' else 'text'}\n{text}\n{fence}"
        case Text(kind, text):
            forms = {"h1": "# {}", "h2": "## {}", "h3": "### {}", "verdict": "**{}**", "caution": "> {}"}
            return forms.get(kind, "{}").format(escape.markdown(text))
        case BulletList(items):
            return "\n".join(f"- {escape.markdown(item)}" for item in items)
        case Facts(values):
            return "\n".join(f"- **{escape.markdown(k)}:** {escape.markdown(v)}" for k, v in values.items() if v)
        case TextTable():
            return "\n\n".join(formats.markdown_table(block))
        case Panel(_, blocks, title, badge) if body := markdown(blocks):
            heading = ": ".join(filter(None, (title, badge)))
            return f"### {escape.markdown(heading)}\n\n{body}" if heading else body
    return ""
