"""`bagshift predictions`, `feedback` and `performance`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.commands.command import client_command
from app.commands.flags import Labelled, Limit, Table

if TYPE_CHECKING:
    from app.commands.session import Session


@client_command
def predictions(
    session: "Session",
    model: Annotated[str | None, typer.Option(help="A bare name means all its versions.")] = None,
    bag: Annotated[str | None, typer.Option("--id", help="Only those for this bag.")] = None,
    request_id: Annotated[str | None, typer.Option(help="Only those of this request.")] = None,
    labelled: Labelled = None,
    limit: Limit = 50,
) -> None:
    """List the recorded predictions, newest first."""
    filters: dict[str, Any] = {"model": model, "id": bag, "request_id": request_id}
    session.show(session.api.predictions(labelled=labelled, limit=limit, **filters))


@client_command
def feedback(
    session: "Session",
    table: Table,
    reading: dict[str, Any],
    model: Annotated[
        str | None, typer.Option(help="Needed if the table names bags, not predictions.")
    ] = None,
) -> None:
    """Give recorded predictions their true labels, from a table."""
    session.show(session.api.feedback(table, model=model, **reading))


@client_command
def performance(
    session: "Session",
    model: Annotated[str, typer.Argument(help="name, name:3 or name:alias.")],
    period: Annotated[Literal["hour", "day", "week"], typer.Option(help="In UTC.")] = "day",
) -> None:
    """Show a version's volume and accuracy in service, and whether it is declining."""
    session.show(session.api.performance(model, period=period))
