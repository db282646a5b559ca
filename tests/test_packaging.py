import graphlib
import inspect
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from types import FunctionType

import grimp
import pytest
from helpers import FOLDERS, ROOT, TINY_RUN, child_environment, copy_sources, python, set_flags

import lingerstone
from lingerstone.envs.games.rules import OPTION_NAMES

pytestmark = pytest.mark.program


def sources():
    found = [path.relative_to(ROOT) for folder in FOLDERS for path in (ROOT / folder).glob("**/*")]
    links = {f"lingerstone/{folder}" for folder in FOLDERS}
    return [
        p
        for p in found
        if (ROOT / p).is_file()
        and "__pycache__" not in p.parts
        and "/".join(p.parts[:2]) not in links
    ]


def test_the_wheel_is_whole_and_trains_beside_a_users_own_envs_and_agents(tmp_path):
    copy = copy_sources(tmp_path / "source")
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, copy)
    [wheel] = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert packed == {
        f"lingerstone/{path.as_posix().removeprefix('lingerstone/')}" for path in sources()
    }

    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", tmp_path / "site", wheel)
    for name in ("envs.py", "agents.py", "configs.py"):
        (tmp_path / name).write_text("raise SystemExit('a module of the user was imported')")
    environment = os.environ | {
        "PYTHONPATH": f"{tmp_path / 'site'}{os.pathsep}{tmp_path}",
    }
    script = tmp_path / "site" / "bin" / "lingerstone"
    assert str(tmp_path) in python(
        "-c", "import lingerstone; print(lingerstone.__file__)", env=environment
    )
    out = python(script, "train", "--config", "linger4.yaml", *set_flags(TINY_RUN), env=environment)
    assert "Win rate" in out


@pytest.mark.parametrize("name", FOLDERS[1:])
def test_a_bare_import_is_refused(name):
    done = subprocess.run(
        [sys.executable, "-c", f"import {name}"], cwd=ROOT, capture_output=True, text=True
    )
    assert f"import this package as lingerstone.{name}" in done.stderr


def test_the_cache_is_keyed_on_every_kernel_source_and_may_be_unwritable(tmp_path):
    from lingerstone.envs.engine.sources import sources_digest

    digests = set()
    for folder, callee in enumerate(["one", "two", "two"]):
        (tmp_path / f"{folder}/deep").mkdir(parents=True)
        (tmp_path / f"{folder}/kernel.py").write_text("from .deep import (\n    helper,\n)")
        (tmp_path / f"{folder}/deep/helper.py").write_text("from ..callee import f")
        (tmp_path / f"{folder}/callee.py").write_text(callee)
        digests.add(sources_digest(tmp_path / f"{folder}/kernel.py"))
    assert len(digests) == 2

    (tmp_path / "callee.py").touch()
    program = "import lingerstone; lingerstone.make_env('linger_longer').reset()"
    environment = child_environment(NUMBA_CACHE_DIR=str(tmp_path / "callee.py" / "cache"))
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and "set NUMBA_CACHE_DIR to a writable folder" in done.stderr


@pytest.mark.parametrize(
    ("kernel", "follows"),
    [
        ("import lingerstone.deep.callee", True),
        ("import os, lingerstone.deep.callee as other", True),
        ("from lingerstone.deep import callee as other", True),
        ("from lingerstone.deep.callee \\\n    import f", True),
        ("try:\n    from .deep import callee\nexcept ImportError:\n    pass", True),
        ("def first(): pass\ndef make():\n    from .deep import callee\ndef last(): pass", True),
        ('from .deep import callee\n"""\ndef in_a_string():\n"""', True),
        ('DYNAMIC_IMPORTS = "*/callee.py"', True),
        ('"""\nfrom .deep import callee\n"""', False),
        ("if TYPE_CHECKING:\n    from .deep import callee", False),
        ("import deep.callee", False),
    ],
)
def test_the_cache_follows_every_form_of_import(tmp_path, monkeypatch, kernel, follows):
    from lingerstone.envs.engine import sources

    digests = set()
    for version in ("one", "two"):
        package = tmp_path / version
        (package / "deep").mkdir(parents=True)
        (package / "deep/callee.py").write_text(version)
        (package / "kernel.py").write_text(kernel)
        monkeypatch.setattr(sources, "PACKAGE", package)
        digests.add(sources.sources_digest(package / "kernel.py"))
    assert len(digests) == (2 if follows else 1)


def test_the_kernels_are_keyed_on_each_games_kernel_but_not_on_its_options(tmp_path, monkeypatch):
    from lingerstone.envs.engine import sources

    def digest_after_editing(file):
        package = copy_sources(tmp_path / file.replace("/", "-")) / "lingerstone"
        with (package / "envs" / file).open("a") as source:
            source.write("# edited\n")
        monkeypatch.setattr(sources, "PACKAGE", package)
        return sources.sources_digest(package / "envs/core/kernels.py")

    unchanged = digest_after_editing("openspiel.py")
    assert digest_after_editing("games/rules.py") == unchanged
    assert digest_after_editing("games/rolling_stone/kernel.py") != unchanged


def test_the_source_archive_has_all_that_the_tests_need_and_runs_without_links(tmp_path):
    copy = copy_sources(tmp_path / "source")
    for name in ("tests", "examples", "docs", "benchmarks"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("train.py", "Makefile", "MANIFEST.in", "constraints.txt", "CITATION.cff"):
        shutil.copy(ROOT / name, copy)
    wanted = {path.relative_to(copy) for path in copy.rglob("*") if path.is_file()}
    python("-m", "build", "--sdist", "--no-isolation", "--outdir", tmp_path, copy)
    shutil.unpack_archive(*tmp_path.glob("*.tar.gz"), tmp_path / "unpacked", filter="data")
    [unpacked] = (tmp_path / "unpacked").iterdir()
    assert {path for path in wanted if not (unpacked / path).exists()} == set()

    for name in FOLDERS[1:]:  # as Git leaves them on Windows
        (copy / "lingerstone" / name).unlink()
        (copy / "lingerstone" / name).write_text(f"../{name}")
    for folder in (unpacked, copy):
        program = "import lingerstone.envs.openspiel as e, lingerstone.envs as p; print(p.__file__)"
        environment = child_environment(PYTHONPATH=str(folder))
        assert python("-c", program, env=environment).startswith(str(folder))
        assert "steps" in python(
            folder / "train.py", "--config", "linger4", "--dry-run", env=environment
        )


def test_the_readme_and_the_package_agree_on_the_pythons_supported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["requires-python"] == ">=3.11,<3.15"
    assert "Python 3.11 to 3.14" in (ROOT / "README.md").read_text()


def public_members():
    for name in set(lingerstone.__all__) - {"__version__"}:
        yield name, (thing := getattr(lingerstone, name))
        for owner in getattr(thing, "__mro__", ()):
            for member, value in vars(owner).items() if "lingerstone" in owner.__module__ else ():
                if not member.startswith("_") and isinstance(value, property | FunctionType):
                    yield f"{name}.{member}", getattr(thing, member)


def test_every_public_name_has_a_docstring_and_the_options_have_types():
    assert [name for name, thing in public_members() if not inspect.getdoc(thing)] == []
    assert set(lingerstone.RuleOptions.__annotations__) == OPTION_NAMES


def test_the_docs_give_what_a_reader_needs_to_repeat_a_run():
    pages = {path.name: path.read_text() for path in (ROOT / "docs").glob("*.md")}
    assert "GLOO_SOCKET_IFNAME=" in pages["training.md"].split("torchrun --nnodes")[0]
    assert "at commit 5808775" in pages["results.md"]  # which, unlike a version, can be checked out
    assert not any("no test is timed" in text.lower() for text in pages.values())


def test_no_module_imports_itself_however_indirectly():
    """The contracts compare siblings, and so would miss a package and a module inside it."""
    graph = grimp.build_graph("lingerstone", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "lingerstone.envs.core.view" in imports["lingerstone.envs.objects"]
    graphlib.TopologicalSorter(imports).prepare()  # raises if there is a circle
