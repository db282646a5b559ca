import os
import subprocess
import sys
import zipfile

import pytest
from helpers import FOLDERS, ROOT, TINY_RUN, child_environment, copy_sources, python, set_flags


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
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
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
    from lingerstone.envs.engine.cache import sources_digest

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
