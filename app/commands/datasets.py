"""`bagshift upload`, `label` and `datasets`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.commands.command import client_command
from app.commands.flags import Data, Id, Labelled, Limit, pairs

if TYPE_CHECKING:
    from app.commands.session import Session

group = typer.Typer(name="datasets", invoke_without_command=True)


@client_command
def upload(
    session: "Session",
    file: Data,
    name: Annotated[str | None, typer.Option(help="By default the file's name.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how it would be read, and store nothing.")
    ] = False,
) -> None:
    """Store bags as a data set, and say how they were read."""
    if dry_run:
        session.show(session.api.preview(file.bags, **file.options))
    else:
        session.show(session.api.upload(file.bags, name=name, **file.options))


@client_command
def label(
    session: "Session",
    reading: dict[str, Any],
    dataset: Annotated[str, typer.Argument(help="The data set's id.")],
    table: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="Ids or indices, with their labels."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="BAG=LABEL", help="A bag's id, or its index if the bags have no ids."
        ),
    ] = None,
) -> None:
    """Set, correct or remove the labels, groups, tasks and scores of a data set's bags."""
    given = pairs(changes, "--set", "BAG=LABEL")
    if (table is None) == (not given):
        raise typer.BadParameter("give either a table, or --set")
    labels = table or {bag: value or None for bag, value in given.items()}
    session.show(session.api.label(dataset, labels, **reading))


@group.callback()
@client_command
def list_datasets(session: "Session", limit: Limit = 50) -> None:
    """List the data sets, newest first; or show, extend, rename or delete one."""
    session.show(session.api.datasets(limit=limit))


@group.command()
@client_command
def show(session: "Session", dataset_id: Id) -> None:
    """Describe a data set."""
    found = session.api.dataset(dataset_id)
    for warning in found.warnings:
        session.warn(warning)
    session.show(found)


@group.command()
@client_command
def bags(session: "Session", dataset_id: Id, labelled: Labelled = None, limit: Limit = 50) -> None:
    """List a data set's bags, with their labels."""
    session.show(session.api.bags(dataset_id, labelled=labelled, limit=limit))


@group.command()
@client_command
def append(session: "Session", dataset_id: Id, file: Data) -> None:
    """Add bags after those that a data set has."""
    session.show(session.api.append(dataset_id, file.bags, **file.options))


@group.command()
@client_command
def rename(session: "Session", dataset_id: Id, name: Annotated[str, typer.Argument()]) -> None:
    """Give a data set another name."""
    session.show(session.api.rename_dataset(dataset_id, name))


@group.command()
@client_command
def delete(session: "Session", dataset_id: Id) -> None:
    """Delete a data set."""
    session.api.delete_dataset(dataset_id)
    session.deleted(dataset_id)
