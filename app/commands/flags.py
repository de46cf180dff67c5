"""The flags that many commands share, and the decorator that adds them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from app.commands.body import Data
from core.formats import ReadOptions

DEFAULT_URL = "http://127.0.0.1:8000"

Limit = Annotated[int, typer.Option(min=1, help="The most to list.")]
_FILE = typer.Argument(exists=True, help="A file of bags, or a folder with one file for each bag.")
_CONNECTION = {
    "url": Annotated[
        str | None,
        typer.Option(envvar="BAGSHIFT_URL", show_default=DEFAULT_URL, help="The service."),
    ],
    "api_key": Annotated[
        str | None, typer.Option(envvar="BAGSHIFT_API_KEY", help="The key, if it needs one.")
    ],
    "as_json": Annotated[bool | None, typer.Option("--json", help="Print the reply as JSON.")],
}
_LABELS = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="A table of the bags' labels.")
]
_DATASET = Annotated[str | None, typer.Option(help="A stored data set's id, instead of a file.")]


def client_command(function: Callable[..., None]) -> Callable[..., None]:
    """Turn a function's `session`, and its `data` or `file` if it has one, into flags."""
    own = dict(inspect.signature(function).parameters)
    bags = next((name for name in ("data", "file") if name in own), None)
    reading = _reading_flags() if bags else {}
    first = [] if bags is None else _bag_parameters(stored=bags == "data")
    kept = [parameter for name, parameter in own.items() if name not in ("session", bags)]
    last = [_parameter(name, kind) for name, kind in (_CONNECTION | reading).items()]

    @functools.wraps(function)
    def command(**given: Any) -> None:
        from app.commands.session import open_session

        # In `bagshift jobs --json show ID`, the group has read some of the flags.
        context = given.pop("context")
        above = context.parent.params if context.parent else {}
        url, api_key, as_json = (
            _chosen(name, given.pop(name), context, above) for name in _CONNECTION
        )
        if context.invoked_subcommand:
            return
        if bags:
            options = {name: given.pop(name) for name in reading}
            given[bags] = _data(
                given.pop("path"), given.pop("dataset", None), given.pop("labels"), options
            )
        with open_session(url or DEFAULT_URL, api_key, bool(as_json)) as session:
            function(session=session, **given)

    parameters = [*first, *kept, *last, _parameter("context", typer.Context)]
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(command)["__signature__"] = inspect.Signature(keywords)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return command


def _parameter(name: str, kind: object, default: object = None) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


def _bag_parameters(*, stored: bool) -> list[inspect.Parameter]:
    labels = _parameter("labels", _LABELS)
    if not stored:
        return [_parameter("path", Annotated[Path, _FILE], inspect.Parameter.empty), labels]
    return [
        _parameter("path", Annotated[Path | None, _FILE]),
        labels,
        _parameter("dataset", _DATASET),
    ]


@functools.cache
def _reading_flags() -> dict[str, Any]:
    flags: dict[str, Any] = {}
    for field in dataclasses.fields(ReadOptions):
        kind: Any = list[str] if get_origin(field.type) is tuple else field.type
        option = typer.Option(help=field.metadata["help"], rich_help_panel="How to read the file")
        flags[field.name] = Annotated[kind | None, option]
    return flags


def _chosen(name: str, value: Any, context: typer.Context, above: dict[str, Any]) -> Any:
    source = context.get_parameter_source(name)
    return value if source and source.name == "COMMANDLINE" else above.get(name) or value


def _data(
    path: Path | None, dataset: str | None, labels: Path | None, options: dict[str, Any]
) -> Data:
    given = {name: value for name, value in options.items() if value not in (None, [])}
    if (path is None) == (dataset is None):
        raise typer.BadParameter("give either a file or folder of bags, or --dataset")
    if dataset is not None and (given or labels):
        raise typer.BadParameter(
            "a stored data set has been read already; flags for files do not apply"
        )
    return Data(path, dataset, labels, given)
