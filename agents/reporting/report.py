"""A run's `report.html`."""

import base64
from pathlib import Path

from lingerstone.helpers.pages import render_page
from lingerstone.helpers.yaml_files import to_yaml

from .grids import Stored, result_grids, share
from .plots import plots_of


def training_report(run: Stored, name: str = "a run", source: str = "") -> str:
    return render_page(
        Path(__file__).with_name("report.html"),
        run=run,
        name=name,
        source=source,
        verdicts=[
            (one["against"], _verdict(one), share(one["win_rate"])) for one in run["results"]
        ],
        grids=result_grids(run),
        curves=base64.b64encode(plots_of(run)[""]).decode(),
        config=to_yaml(run["config"]),
    )


def _verdict(result: Stored) -> str:
    if result["win_rate"]["low"] > result["par"]:
        return "above par"
    return "below par" if result["win_rate"]["high"] < result["par"] else "not clear of par"
