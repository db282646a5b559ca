"""The manual's site. Any warning, such as a broken link, fails `make docs`."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pydantic
from sphinx.util import logging

import lingerstone
import lingerstone.cli
from lingerstone.evaluation import results
from lingerstone.training.settings import Config

project, release = "Lingerstone", lingerstone.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
html_theme, html_title, html_show_copyright = "furo", "Lingerstone", False
html_static_path, html_css_files = ["style.css"], ["style.css"]
myst_heading_anchors = 3
myst_enable_extensions = ["substitution"]
add_module_names, toc_object_entries_show_parents = False, "hide"
python_use_unqualified_type_names = True
default_role = "code"  # docstrings quote with single backticks, as Markdown does
napoleon_use_ivar = True
autodoc_member_order, autodoc_typehints = "bysource", "none"
autodoc_inherit_docstrings = False
autodoc_class_signature = "separated"
smartquotes = False  # it would turn the -- of an option into a dash
BUILT_BY_USERS = ("TorchAgent", "SB3Agent", "Lookahead")


def config_rows(section: type[pydantic.BaseModel], prefix: str = "") -> Iterator[str]:
    """A row for each key, with the meaning that `Attributes:` gives it in its class's docstring."""
    entries = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(section), re.MULTILINE)
    meanings = {name: " ".join(text.split()) for name, text in entries}
    for name, field in section.model_fields.items():
        key = prefix + (field.alias or name)
        if isinstance(field.default, pydantic.BaseModel):
            yield from config_rows(type(field.default), f"{key}.")
        elif name in meanings:
            yield f"| `{key}` | {shown_default(field)} | {meanings[name]} |"
        else:
            raise ValueError(f"the docstring of {section.__name__} does not say what {name} means")


def shown_default(field: Any) -> str:
    default = field.get_default(call_default_factory=True)
    if field.is_required():
        return "required"
    if default in (None, (), {}):
        return "none"
    return ", ".join(default) if isinstance(default, tuple) else str(default).lower()


def result_classes() -> Iterator[str]:
    """The path of each dataclass that results are made of, apart from the public ones."""
    for found in pkgutil.iter_modules(results.__path__, f"{results.__name__}."):
        for name, thing in vars(importlib.import_module(found.name)).items():
            is_defined_here = dataclasses.is_dataclass(thing) and thing.__module__ == found.name
            if is_defined_here and not name.startswith("_") and name not in lingerstone.__all__:
                yield f"{found.name}.{name}"


def autodoc(directive: str, paths: Any, *options: str) -> str:
    lines = [line for path in paths for line in (f".. {directive}:: {path}", *options, "")]
    return "\n".join(["```{eval-rst}", *lines, "```"])


def public(is_wanted: Any) -> list[str]:
    names = [name for name in lingerstone.__all__ if is_wanted(getattr(lingerstone, name))]
    return [f"lingerstone.{name}" for name in names]


myst_substitutions = {  # what api.md takes from the source
    "functions": autodoc("autofunction", public(inspect.isfunction)),
    "classes": autodoc(
        "autoclass", public(inspect.isclass), "   :members:", "   :inherited-members:"
    ),
    "config_keys": "\n".join(["| Key | Default | Meaning |", "|-|-|-|", *config_rows(Config)]),
    "result_fields": autodoc("autoclass", result_classes(), "   :show-inheritance:"),
}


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
    for command in lingerstone.cli.lingerstone.commands.values():
        for option in command.params:
            option.show_default = bool(option.to_info_dict()["default"])  # as --help does
    app.connect("build-finished", check_links)
    app.connect("autodoc-skip-member", skip)
