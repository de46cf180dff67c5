"""`bagshift predict`, `evaluate`, `drift` and `suggest`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.commands import views
from app.commands.body import Data
from app.commands.flags import client_command

if TYPE_CHECKING:
    from app.commands.session import Session

_Model = Annotated[str, typer.Option(help="The model: name, name:3 or name:alias.")]


@client_command
def predict(
    session: "Session",
    data: Data,
    model: _Model,
    explain: Annotated[
        int | None, typer.Option(min=0, help="How many instances to name for each bag.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print the predictions as CSV.")] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", dir_okay=False, help="Write them to a file, as CSV or with --json."
        ),
    ] = None,
) -> None:
    """Classify bags."""
    if csv and session.as_json:
        raise typer.BadParameter("choose either --csv or --json")
    if not csv and output is None:
        _ask(session, "/predict", data, views.predictions, model=model, explain=explain)
        return
    kind = "json" if session.as_json else "csv"
    response = session.send("/predict", data, model=model, explain=explain, output=kind)
    in_header = response.headers.get("bagshift-warnings", "[]")
    session.warn(response.json()["warnings"] if session.as_json else json.loads(in_header))
    if output is None:
        session.screen.raw(response.content)
    else:
        output.write_bytes(response.content)
        session.screen.note(f"The predictions are in {output}.")


@client_command
def evaluate(session: "Session", data: Data, model: _Model) -> None:
    """Measure a model on labelled bags."""
    _ask(session, "/evaluate", data, views.evaluation, model=model)


@client_command
def drift(session: "Session", data: Data, model: _Model) -> None:
    """Tell whether bags differ from those that a model was fitted on."""
    _ask(session, "/drift", data, views.drift, model=model)


@client_command
def suggest(
    session: "Session",
    data: Data,
    model: _Model,
    count: Annotated[int, typer.Option(min=1, help="How many bags to name.")] = 10,
) -> None:
    """Name the unlabelled bags that are most worth labelling."""
    _ask(session, "/suggest", data, views.suggestions, model=model, count=count)


def _ask(
    session: "Session", route: str, data: Data, view: Callable[..., None], **fields: Any
) -> None:
    reply = session.send(route, data, **fields).json()
    session.warn(reply["warnings"])
    session.show(reply, view)
