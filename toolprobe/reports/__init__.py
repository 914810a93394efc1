"""Writes stored results out for people and for other programs."""

# A format other than the first two is a module here with `render(run: Run) -> str`.
EXTENSIONS = {
    "table": (".txt",),
    "json": (".json",),
    "markdown": (".md", ".markdown"),
    "html": (".html", ".htm"),
    "junit": (".xml",),
    "csv": (".csv",),
}
