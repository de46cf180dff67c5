"""`bagshift train`, `adapt` and `jobs`."""

import json
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.commands import views
from app.commands.body import Data
from app.commands.flags import Limit, client_command

if TYPE_CHECKING:
    from app.commands.session import Session

group = typer.Typer(name="jobs", invoke_without_command=True)
_Id = Annotated[str, typer.Argument(metavar="ID")]
_Name = Annotated[str, typer.Option(help="The result becomes the next version of this model.")]
_Params = Annotated[
    list[str] | None,
    typer.Option(
        "--param", "-p", metavar="NAME=VALUE", help="A parameter, such as min_recall=0.9."
    ),
]
_Seed = Annotated[int | None, typer.Option(help="The same seed gives the same model.")]
_Description = Annotated[str | None, typer.Option(help="A note, kept with the model.")]
_Wait = Annotated[bool, typer.Option(help="Wait for the job, and print its report.")]
_Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


@client_command
def train(
    session: "Session",
    data: Data,
    name: _Name,
    method: Annotated[
        str | None, typer.Option(help="dictionary (the default), dsvm, mdsvm or svm.")
    ] = None,
    params: _Params = None,
    seed: _Seed = None,
    description: _Description = None,
    wait: _Wait = True,
) -> None:
    """Train a model on labelled bags."""
    fields = {"name": name, "method": method, "seed": seed, "description": description}
    _submit(session, "/train", data, fields | {"params": _as_json(params)}, wait)


@client_command
def adapt(
    session: "Session",
    data: Data,
    source: Annotated[str, typer.Option(help="The model to adapt: name, name:3 or name:alias.")],
    name: _Name,
    method: Annotated[
        str | None, typer.Option(help="auto (the default), dtc, dsvm or mdsvm.")
    ] = None,
    params: _Params = None,
    seed: _Seed = None,
    description: _Description = None,
    wait: _Wait = True,
) -> None:
    """Adapt a model to a new site's bags, and report whether that helped."""
    fields = {"name": name, "method": method, "seed": seed, "description": description}
    _submit(session, "/adapt", data, fields | {"source": source, "params": _as_json(params)}, wait)


@group.callback()
@client_command
def list_jobs(
    session: "Session",
    status: Annotated[_Status | None, typer.Option(help="List only these.")] = None,
    limit: Limit = 50,
) -> None:
    """List the jobs, newest first; or show, wait for or cancel one."""
    session.show(session.pages("/jobs", limit, status=status), views.jobs)


@group.command()
@client_command
def show(session: "Session", job_id: _Id) -> None:
    """Describe a job as it stands."""
    _show(session, session.client.get(session.path("jobs", job_id)))


@group.command()
@client_command
def wait(session: "Session", job_id: _Id) -> None:
    """Wait for a job, and print its report."""
    _show(session, session.follow(session.client.get(session.path("jobs", job_id))))


@group.command()
@client_command
def cancel(session: "Session", job_id: _Id) -> None:
    """Cancel a job that has not ended."""
    _show(session, session.client.post(session.path("jobs", job_id, "cancel")))


def _submit(session: "Session", route: str, data: Data, fields: dict[str, Any], wait: bool) -> None:
    job = session.send(route, data, **fields).json()
    if wait:
        session.screen.note(f"Job {job['id']} is {job['status']}.")
        job = session.follow(job)
    _show(session, job)


def _show(session: "Session", job: dict[str, Any]) -> None:
    session.warn((job["report"] or {}).get("warnings", ()))
    session.show(job, views.job)


def _as_json(params: list[str] | None) -> str | None:
    """A value is JSON where it can be, and otherwise a string."""
    values = {}
    for param in params or ():
        name, equals, text = param.partition("=")
        if not equals:
            raise typer.BadParameter(f"expected NAME=VALUE, got {param!r}", param_hint="--param")
        try:
            values[name] = json.loads(text, parse_constant=str)
        except ValueError:
            values[name] = float(text) if text[:1] == "." and text[1:].isdecimal() else text
    return json.dumps(values) if values else None
