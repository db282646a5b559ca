"""The manual's site. Any warning, such as a broken link, fails `make docs`."""

from typing import Any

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


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", skip)
