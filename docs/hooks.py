"""Adds the README, the examples and the API reference to the site, so that each is written once."""

import re
from pathlib import Path
from typing import Any

import griffe
from mkdocs.structure.files import File, Files, InclusionLevel

import lingerstone

ROOT = Path(__file__).parents[1]
SOURCE_LINK = re.compile(r"\]\(\.\./([\w/]+\.py)\)")


def on_files(files: Files, config: Any) -> Files:
    pages = {"index.md": (ROOT / "README.md").read_text("utf-8").replace("](docs/", "](")}
    for page in (ROOT / "docs").glob("*.md"):
        for source in SOURCE_LINK.findall(page.read_text("utf-8")):
            code = (ROOT / source).read_text("utf-8")
            pages[f"source/{source}.md"] = f"# {source}\n\n````python\n{code}````\n"
    for name, content in pages.items():
        level = InclusionLevel.INCLUDED if name == "index.md" else InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, name, content=content, inclusion=level))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri == "api.md":
        named = [getattr(lingerstone, name) for name in lingerstone.__all__]
        things = sorted(filter(callable, named), key=lambda one: isinstance(one, type))
        markdown += "".join(f"\n::: {one.__module__}.{one.__name__}\n" for one in things)
    return SOURCE_LINK.sub(r"](source/\1.md)", markdown)


class PublicOnly(griffe.Extension):
    """Leaves out the members that are marked internal."""

    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        for name, member in list(cls.members.items()):
            text = member.docstring.value if not member.is_alias and member.docstring else ""
            if text.startswith("Internal"):
                cls.del_member(name)
