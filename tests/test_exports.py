"""Results as CSV, LaTeX and plots."""

import csv
import dataclasses
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import DATA
from matplotlib.figure import Figure

import lingerstone
from lingerstone import STYLES, Estimate, InputError
from lingerstone.evaluation.results.reading import read_results
from lingerstone.reporting.charts import Curve, CurveChart, Dot, DotChart
from lingerstone.reporting.grids import Grid
from lingerstone.reporting.latex import as_latex
from lingerstone.reporting.plots import plot

NAMES = ["=cmd|' /C calc'!A0", "+1", "-2", "@x", "\t=1", r"\input{x} & 100% $a_b$ #^~<|>", "[a]--*"]


def named(name):
    return SimpleNamespace(name=name, act_batch=lambda views: views.action_mask.argmax(axis=1))


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(name):
    result = lingerstone.evaluate(named(name), "linger_longer", named(name), 4)
    for form in ("csv", "tex", "svg"):
        result.save(f"a.{form}")
    [row] = rows_of("a.csv")
    assert row["agent"][0] not in "=+-@\t" and row["against"].endswith(name.strip())
    assert float(row["win_rate"]) == result.win_rate.mean and row["payoff_low"][0] != "'"
    body = Path("a.tex").read_text().split("\\midrule\n")[1].split("\n")[0]
    plain = re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{[][*`']?\}", "", body.removesuffix(r"\\"))
    assert plain.count("&") == 4 and not re.search(r"[][\\%$#_{}^~<>|*]", plain)
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")


@pytest.mark.program
@pytest.mark.skipif(not shutil.which("pdflatex") and not os.environ.get("CI"), reason="needs LaTeX")
def test_latex_compiles_and_fits_the_page(trained_run):
    for number, name in enumerate(NAMES):
        lingerstone.evaluate(named(name), "linger_longer", named(name), 4).save(f"{number}.tex")
    for kind in ("comparison", "tournament", "suite", "exploit", "sweep"):
        read_results(DATA / "release-0.2" / f"{kind}.json").save(f"{kind}.tex")
    small = {"protocol": 2, "deals": 2, "workers": 1, "quiet": True}
    lingerstone.suite("basic", "linger_longer", compare=named(NAMES[5]), **small).save("series.tex")
    read_results(DATA / "results-v1.json").save("training.tex")
    few = {"game": "linger_longer", "protocol": 2, "deals": 4, "workers": 1, "quiet": True}
    lingerstone.suite("basic", compare="greedy", **few).save("compared.tex")
    lingerstone.suite({"a_b": [trained_run]}, compare={"c": [trained_run]}, **few).save("seeds.tex")
    long_names = [f"runs/{'a_very_long_folder/' * 6}agent{number}" for number in range(2)]
    lingerstone.evaluate(named(long_names[0]), "linger_longer", named("W" * 99), 4).save("w.tex")
    entrants = dict.fromkeys([*long_names, *(style.name for style in STYLES[:12])], "basic")
    lingerstone.tournament(entrants, "linger_longer", 2, workers=1, quiet=True).save("many.tex")
    matches = {"deals": 3, "max_plays": 60, "scoring": "pay_per_card"}
    response = {"method": "rollout", "steps": 1, "deals": 2, "quiet": True}
    lingerstone.exploit("greedy", "rolling_stone", rules=matches, **response).save("matches.tex")
    lingerstone.compare("basic", "greedy", "rolling_stone", deals=2, rules=matches).save("pay.tex")
    tables = "".join(rf"\input{{{path.stem}}}\clearpage" for path in sorted(Path().glob("*.tex")))
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(preamble + tables + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall("Float too large.*|Overfull.*", done.stdout)
    assert Path("paper.pdf").exists()
    assert Path("exploit.tex").read_text().count(r"\begin{table}") == 1


def test_a_latex_table_that_is_too_large_goes_on_in_others_and_loses_no_cell():
    rows = [[f"r{row}", *(f"r{row}c{column};" for column in range(30))] for row in range(90)]
    text = as_latex([Grid("Large", ["", *map(str, range(30))], rows)])
    assert text.count("Large.") == text.count(r"\begin{table}") > 6
    assert all(text.count(cell) == 1 for row in rows for cell in row[1:])


@pytest.mark.filterwarnings("ignore:Glyph .* missing from font")
@pytest.mark.parametrize("form", ["png", "svg", "pdf"])
def test_a_plot_takes_names_in_any_letters(form):
    names = ["Ελλάδα", "東京", "مرحبا", "\U00013000\U0001f600", "\udcff\0\n", r"$\frac$", "_a--<b>"]
    dots = [Dot(row, Estimate(0.3, 0.2, 0.4), 0.25, name, name) for row, name in enumerate(names)]
    picture = plot(DotChart(" ".join(names), names, dots), form, caption=" ".join(names))
    if form == "svg":
        ElementTree.fromstring(picture)
        assert all(f"<!-- {name} -->" in picture.decode() for name in [*names[:4], names[5]])
    assert len(picture) > 10_000


@pytest.mark.parametrize("low", [0.22, 0.262, 0.27, 0.4])
def test_the_line_of_par_stands_clear_of_the_axis(low, monkeypatch):
    pages = []
    monkeypatch.setattr(Figure, "savefig", lambda page, *_, **__: pages.append(page))
    rates = [Estimate(low + 0.04, low, low + 0.08), Estimate(0.65, 0.6, 0.69)]
    plot(DotChart("", ["a", "b"], [Dot(row, rate, 0.25) for row, rate in enumerate(rates)]))
    plot(CurveChart([Curve("basic", [0, 1], rates, 0.25)], key=""))
    of_dots, of_curves = (page.axes[0] for page in pages)
    for least, most in (of_dots.get_xlim(), of_curves.get_ylim()):
        assert 0.25 - least > 0.04 * (most - least)


@pytest.mark.program
def test_every_command_saves_every_form(cli):
    flags = "--game", "linger_longer", "--deals", 4
    commands = {
        "evaluate": (["evaluate", "basic", "--against", "random,counter"], 2),
        "compare": (["evaluate", "basic", "--compare", "greedy", "--against", "random"], 2),
        "tournament": (["tournament", "basic", "random", "--workers", 1], 4),
        "exploit": (["exploit", "greedy", "--method", "rollout"], 1),
    }
    for name, (command, rows) in commands.items():
        forms = "csv", "TEX", "pdf", "json"
        out = cli(
            *command, *flags, "--json", *(x for f in forms for x in ("--save", f"{name}.{f}"))
        ).out
        assert json.loads(out) == json.loads(Path(f"{name}.json").read_text())
        assert [0 <= float(row["win_rate"]) <= 1 for row in rows_of(f"{name}.csv")] == [True] * rows
        assert Path(f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "\\begin{tabular}" in Path(f"{name}.TEX").read_text()
    assert (
        "already exists"
        in cli("evaluate", "search", *flags, "--save", "evaluate.csv", status=2).err
    )
    assert ".csv, .tex" in cli("evaluate", "search", *flags, "--save", "a.xlsx", status=2).err


def test_a_result_has_its_outcomes_and_the_same_plot_each_time():
    result = lingerstone.evaluate("counter", "rolling_stone", "basic", 30, max_plays=50)
    wins, payoffs, decided, _, at_limit = result.outcomes
    assert wins.shape == (30, 4) and wins.mean() == pytest.approx(result.win_rate.mean)
    assert payoffs.mean() == pytest.approx(result.payoff.mean)
    assert 0 < at_limit.mean() == result.at_limit and np.array_equal(decided, at_limit == 0)
    assert json.dumps(vars(result)) == json.dumps(dataclasses.asdict(result))
    for form in ("svg", "pdf"):
        result.save(f"a.{form}")
        result.save(f"b.{form}")
        assert Path(f"a.{form}").read_bytes() == Path(f"b.{form}").read_bytes()
    with pytest.raises(InputError, match="already exists"):
        result.save("a.svg")
