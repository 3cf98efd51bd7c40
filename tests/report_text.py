"""Reading a report as a person would."""

import re
from html import unescape

TEXTS = ("table", "html", "md", "latex")


def words(found, format):
    """A report's text without its markup and line breaks."""
    text = found.text(format)
    if format == "html":
        main = text.split("<main>")[1].split("</main>")[0].replace("</li>", " ")
        text = unescape(re.sub(r"<[^>]+>", "", main))
    return " ".join(text.replace("\\", "").split())
