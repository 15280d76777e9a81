"""The `dmline` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import os
import sys

import typer

from dmline.cli import doctor, label, models, records, scan, stations, stills, workers
from dmline.cli.terminal import complain
from dmline.errors import DmlineError

app = typer.Typer(
    help="Reads Data Matrix codes from images, videos and cameras.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would show local variables, and so passwords
)
for command in (
    stations.demo, stills.read, stills.detect, stations.run, workers.detector, workers.decoder, workers.jobs,
    scan.scan, records.journal, records.replay, doctor.doctor, label.label, models.train, models.evaluate,
    models.ablate,
):  # fmt: skip
    app.command()(command)


def main() -> None:
    # dmline spreads over cores by images and workers; idle pools in its libraries would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # or training crawls when another program takes a core
    try:
        app(prog_name="dmline")
    except DmlineError as error:
        for problem in error.problems:
            complain(problem)
        sys.exit(1)
