"""The manual's site. Any warning, such as a broken link, fails `make docs`."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sphinx.util import logging

import lingerstone

project, release = "Lingerstone", lingerstone.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", "Lingerstone", False
myst_heading_anchors = 3
default_role = "code"  # docstrings quote with single backticks, as Markdown does
napoleon_use_ivar = True
autodoc_member_order, autodoc_typehints = "bysource", "none"
autodoc_inherit_docstrings = False
autodoc_class_signature = "separated"
BUILT_BY_USERS = ("TorchAgent", "SB3Agent")


def skip(_app: Any, _what: str, name: str, member: Any, skipped: bool, _options: Any) -> bool:
    """What is internal, or is another library's, or a constructor that users do not call."""
    function = getattr(member, "fget", None) or getattr(member, "func", member)
    if name in ("__init__", "__new__"):
        return not function.__qualname__.startswith(BUILT_BY_USERS)
    ours = str(getattr(function, "__module__", "")).startswith("lingerstone")
    return skipped or not ours or (function.__doc__ or "").startswith("Internal")


def check_links(app: Any, error: Exception | None) -> None:
    """In the site as built, where Sphinx's own pages, such as search.html, overwrite ours."""
    pages = {page: page.read_text("utf-8") for page in Path(app.outdir).glob("*.html") if not error}
    for page, text in pages.items():
        for name, anchor in set(re.findall(r'(?:href|src)="([^":#?]*)(?:#([^"]*))?"', text)):
            target = page.parent / unquote(name) if name else page
            if not target.exists() or (anchor and f'id="{anchor}"' not in pages.get(target, "")):
                logging.getLogger(__name__).warning(
                    f"{page.name} links to nothing: {name}#{anchor}"
                )


def setup(app: Any) -> None:
    app.connect("build-finished", check_links)
    app.connect("autodoc-skip-member", skip)
