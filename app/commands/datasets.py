"""`bagshift upload` and `bagshift datasets`."""

from typing import TYPE_CHECKING, Annotated

import typer

from app.commands import views
from app.commands.body import Data
from app.commands.flags import Limit, client_command

if TYPE_CHECKING:
    from app.commands.session import Session

group = typer.Typer(name="datasets", invoke_without_command=True)
_Id = Annotated[str, typer.Argument(metavar="ID")]


@client_command
def upload(
    session: "Session",
    file: Data,
    name: Annotated[str | None, typer.Option(help="By default the file's name.")] = None,
) -> None:
    """Store bags as a data set, and say how they were read."""
    own = file.path.resolve().name.encode(errors="replace").decode()[:200] if file.path else None
    found = session.send("/datasets", file, name=name or own).json()
    session.warn(found["warnings"])
    session.show(found, views.dataset)


@group.callback()
@client_command
def list_datasets(session: "Session", limit: Limit = 50) -> None:
    """List the data sets, newest first; or show or delete one."""
    session.show(session.pages("/datasets", limit), views.datasets)


@group.command()
@client_command
def show(session: "Session", dataset_id: _Id) -> None:
    """Describe a data set."""
    found = session.client.get(session.path("datasets", dataset_id))
    session.warn(found["warnings"])
    session.show(found, views.dataset)


@group.command()
@client_command
def delete(session: "Session", dataset_id: _Id) -> None:
    """Delete a data set."""
    session.delete("datasets", dataset_id)
