"""The commands that are clients of a running service.

`bagshift serve` imports these modules too, so they load httpx and Rich only when a command runs.
"""

import typer

from app.commands import datasets, jobs, models, questions

_BAGS = "Use a running service"
_STORED = "Manage what it stores"


def register(cli: typer.Typer) -> None:
    for command in (
        datasets.upload,
        jobs.train,
        jobs.adapt,
        questions.predict,
        questions.evaluate,
        questions.drift,
        questions.suggest,
    ):
        cli.command(rich_help_panel=_BAGS)(command)
    for group in (models.group, jobs.group, datasets.group):
        cli.add_typer(group, rich_help_panel=_STORED)
