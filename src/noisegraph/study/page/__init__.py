"""A study's report as an HTML or a Markdown page."""
