"""`bagshift models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.commands import views
from app.commands.body import Data
from app.commands.flags import Limit, client_command

if TYPE_CHECKING:
    from app.commands.session import Session

group = typer.Typer(name="models", invoke_without_command=True)
_Ref = Annotated[str, typer.Argument(help="name, name:3 or name:alias.")]


@group.callback()
@client_command
def list_models(session: "Session", limit: Limit = 50) -> None:
    """List the latest version of each model; or show, upload, export, promote or delete one."""
    session.show(session.pages("/models", limit), views.models)


@group.command()
@client_command
def versions(session: "Session", name: str, limit: Limit = 50) -> None:
    """List a model's versions, newest first."""
    session.show(session.pages(session.path("models", name, "versions"), limit), views.models)


@group.command()
@client_command
def show(session: "Session", ref: _Ref) -> None:
    """Describe a version, with the report of the job that made it."""
    session.show(session.client.get(session.path("models", ref)), views.model)


@group.command()
@client_command
def upload(
    session: "Session",
    source: Annotated[
        Path,
        typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="An export, or JSON."),
    ],
    name: Annotated[str | None, typer.Option(help="Needed unless the JSON has a `name`.")] = None,
) -> None:
    """Store a model as the next version of a name."""
    reply = session.send("/models", Data(source, None, None, {}), name=name)
    session.show(reply.json(), views.model)


@group.command()
@client_command
def export(
    session: "Session",
    ref: _Ref,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="By default NAME-VERSION.npz."),
    ] = None,
) -> None:
    """Save a version as a file."""
    exact = session.client.get(session.path("models", ref))["ref"]
    output = output or Path(Path(f"{exact.replace(':', '-')}.npz").name)
    output.write_bytes(
        session.client.request("GET", session.path("models", exact, "export")).content
    )
    session.done(f"{exact} is saved as {output}.", {"ref": exact, "path": str(output)})


@group.command()
@client_command
def promote(
    session: "Session",
    ref: _Ref,
    alias: Annotated[str, typer.Argument(help="Such as production.")],
) -> None:
    """Point an alias at a version. Pointing it at an earlier one rolls back."""
    found = session.client.get(session.path("models", ref))
    route = session.path("models", found["name"], "aliases", alias)
    reply = session.client.request("PUT", route, json={"version": found["version"]}).json()
    before = f"; it was version {was}" if (was := reply["previous_version"]) else ""
    session.done(f"{found['name']}:{alias} is now {found['ref']}{before}.", reply)


@group.command()
@client_command
def delete(session: "Session", ref: Annotated[str, typer.Argument(help="name:3")]) -> None:
    """Delete an exact version."""
    session.delete("models", ref)
