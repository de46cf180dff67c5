"""`bagshift predict`, `evaluate`, `drift` and `suggest`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.commands.command import client_command
from app.commands.flags import By, Data, Shares, shares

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
    by: By = None,
    record: Annotated[
        bool | None, typer.Option(help="Keep the answers, for feedback.", show_default=False)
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
    options: dict[str, Any] = data.options | {"explain": explain, "by": by, "record": record}
    if not csv and output is None:
        session.show(reply := session.api.predict(model, data.bags, **options))
        if not session.as_json:
            session.screen.note(f"Predicted by {reply.model}.")
        return
    if session.as_json:
        content = json.dumps(session.api.predict(model, data.bags, **options)).encode()
    else:
        content = session.api.predict_csv(model, data.bags, **options).encode()
    if output is None:
        session.screen.raw(content)
    else:
        output.write_bytes(content)
        session.screen.note(f"The predictions are in {output}.")


@client_command
def evaluate(
    session: "Session", data: Data, model: _Model, class_shares: Shares = None, by: By = None
) -> None:
    """Measure a model on labelled bags."""
    mix = shares(class_shares)
    session.show(session.api.evaluate(model, data.bags, class_shares=mix, by=by, **data.options))


@client_command
def drift(
    session: "Session",
    data: Data,
    model: _Model,
    reference: Annotated[
        str | None, typer.Option(help="A stored data set to compare with, instead of the model's.")
    ] = None,
) -> None:
    """Tell whether bags differ from those that a model was fitted on."""
    session.show(session.api.drift(model, data.bags, reference=reference, **data.options))


@client_command
def suggest(
    session: "Session",
    data: Data,
    model: _Model,
    count: Annotated[int, typer.Option(min=1, help="How many bags to name.")] = 10,
    seed: Annotated[int | None, typer.Option(help="Another seed gives other random picks.")] = None,
) -> None:
    """Name the unlabelled bags that are most worth labelling."""
    session.show(session.api.suggest(model, data.bags, count=count, seed=seed, **data.options))
