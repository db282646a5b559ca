"""A run's `report.html`."""

import base64
from pathlib import Path

import yaml

from lingerstone.helpers.pages import render_page

from .grids import Stored, result_grids
from .plots import learning_curves


def training_report(run: Stored) -> str:
    return render_page(
        Path(__file__).with_name("report.html"),
        run=run,
        grids=result_grids(run),
        curves=base64.b64encode(learning_curves(run)).decode(),
        config=yaml.safe_dump(run["config"], sort_keys=False, allow_unicode=True),
    )
