"""A run's `report.html`."""

import base64
from pathlib import Path

from lingerstone.helpers.pages import render_page
from lingerstone.helpers.yaml_files import to_yaml

from .grids import Stored, result_grids
from .plots import learning_curves


def training_report(run: Stored) -> str:
    return render_page(
        Path(__file__).with_name("report.html"),
        run=run,
        grids=result_grids(run),
        curves=base64.b64encode(learning_curves(run)).decode(),
        config=to_yaml(run["config"]),
    )
