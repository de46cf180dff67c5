"""One command's conversation with the service, and the exit code of each way that it can fail."""

import dataclasses
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, NoReturn

import httpx
import typer

from app.client import Client, JobFailedError, RefusedError
from app.commands.body import Body, Data
from app.commands.screen import Screen, inert
from core.formats import ReadOptions

_UNFINISHED = ("queued", "running")
_POLL_SECONDS = 0.5
_RECONNECT_SECONDS = 60
_NAMES = "|".join(["labels", *(field.name for field in dataclasses.fields(ReadOptions))])
_OPTION = re.compile(rf"`({_NAMES})(?:=(\w+))?`")


class Exit(IntEnum):
    JOB_FAILED = 1
    USAGE = 2
    NO_SERVICE = 3
    REFUSED = 4
    NOT_ALLOWED = 5
    NOT_FOUND = 6
    INTERRUPTED = 130


class Session:
    def __init__(self, client: Client, screen: Screen, as_json: bool) -> None:
        self.client, self.screen, self.as_json = client, screen, as_json

    @staticmethod
    def path(*parts: str) -> str:
        """Join a route from parts that users typed, none of which can lead to another route."""
        for part in parts:
            if not re.fullmatch(r"[\w-][\w.:-]*", part, re.ASCII):
                raise typer.BadParameter(f"{part!a} is not a name, a version or an id")
        return "/" + "/".join(parts)

    def show(self, reply: Any, view: Callable[[Screen, Any], None]) -> None:
        if self.as_json:
            self.screen.json(reply)
        else:
            view(self.screen, reply)

    def done(self, sentence: str, reply: dict[str, Any]) -> None:
        self.show(reply, lambda screen, _: screen.line(sentence))

    def delete(self, collection: str, name: str) -> None:
        self.client.request("DELETE", self.path(collection, name))
        self.done(f"{name} is deleted.", {"deleted": name})

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self.screen.note(f"warning: {_with_flags(warning)}", "yellow")

    def send(self, route: str, data: Data, **fields: Any) -> httpx.Response:
        """Post bags with the fields that are set."""
        fields = {name: value for name, value in fields.items() if value is not None}
        if data.path is None:
            return self.client.request("POST", route, params=fields, json={"dataset": data.dataset})
        # A wrong address, key or model should not come to light only after a long upload.
        model = fields.get("model") or fields.get("source")
        self.client.request(
            "GET", self.path("models", model) if model else "/models?limit=1"
        ).json()
        named = bool(model or data.labels) and "format" not in data.options
        body = Body(data.path, data.labels, named=named)
        with self.screen.bar(of_bytes=True) as bar:
            task = bar.add_task("sending", total=body.size)

            def chunks() -> Iterator[bytes]:
                for chunk in body:
                    yield chunk
                    bar.advance(task, len(chunk))
                bar.update(task, description="the service is reading it")

            query = fields | data.options
            return self.client.request(
                "POST", route, params=query, headers=body.headers, content=chunks()
            )

    def follow(self, job: dict[str, Any]) -> dict[str, Any]:
        """Return a job once it has succeeded. A restart of the service is waited out."""
        try:
            with self.screen.bar(of_bytes=False) as bar:
                task = bar.add_task("", total=1)
                while job["status"] in _UNFINISHED:
                    stage = inert(job["stage"] or job["status"])
                    bar.update(task, description=stage, completed=job["progress"])
                    job = self._poll(job["id"])
        except KeyboardInterrupt:
            self.screen.note(f"The job goes on; `bagshift jobs cancel {job['id']}` stops it.")
            raise
        if job["status"] != "succeeded":
            raise JobFailedError(job)
        return job

    def pages(self, route: str, limit: int, **query: Any) -> dict[str, Any]:
        """Return up to `limit` items of a list, as one page."""
        page: dict[str, Any] = {"items": [], "next": None}
        while (room := limit - len(page["items"])) > 0:
            wanted = query | {"cursor": page["next"], "limit": min(room, 1000)}
            found = self.client.get(route, **{k: v for k, v in wanted.items() if v is not None})
            page = found | {"items": page["items"] + found["items"]}
            if page["next"] is None:
                break
        else:
            self.screen.note("There are more; raise --limit to list them.")
        return page

    def _poll(self, job_id: str) -> Any:
        deadline = time.monotonic() + _RECONNECT_SECONDS
        while True:
            try:
                return self.client.get(f"/jobs/{job_id}", wait=_POLL_SECONDS)
            except (httpx.TransportError, RefusedError) as error:
                if getattr(error, "status", 500) < 500 or time.monotonic() > deadline:
                    raise
                time.sleep(_POLL_SECONDS)


@contextmanager
def open_session(url: str, api_key: str | None, as_json: bool) -> Iterator[Session]:
    screen = Screen()

    def fail(code: Exit, lines: list[str], document: dict[str, Any] | None = None) -> NoReturn:
        for line in lines:
            screen.note(f"bagshift: {line}", "red")
        if as_json:
            screen.json(document or {"code": code.name.lower(), "detail": "; ".join(lines)})
        raise typer.Exit(code)

    try:
        client = Client(url if "://" in url else f"http://{url}", api_key and api_key.strip())
    except (httpx.InvalidURL, ValueError):
        fail(Exit.USAGE, ["--url or --api-key is not usable; a URL looks like http://host:8000"])
    address = str(client.http.base_url.copy_with(userinfo=b""))
    try:
        with client.http:
            yield Session(client, screen, as_json)
    except RefusedError as error:
        fail(*_refusal(error, address), error.problem)
    except JobFailedError as error:
        fail(Exit.JOB_FAILED, [str(error)], error.job)
    except json.JSONDecodeError:
        fail(Exit.NO_SERVICE, [f"what answers at {address} is not Bagshift"])
    except httpx.LocalProtocolError:
        fail(Exit.USAGE, ["the API key has characters that cannot be sent"])
    except httpx.HTTPError as error:
        advice = "start one with `bagshift serve`, or name another with --url or BAGSHIFT_URL"
        fail(Exit.NO_SERVICE, [f"no service answers at {address} ({error})", advice])
    except BrokenPipeError:
        raise
    except (OSError, UnicodeError) as error:
        fail(Exit.USAGE, [str(error)])
    except KeyboardInterrupt:
        raise typer.Exit(Exit.INTERRUPTED) from None


def _refusal(error: RefusedError, address: str) -> tuple[Exit, list[str]]:
    lines = [_with_flags(str(problem)) for problem in error.problem.get("problems") or [error]]
    if error.status in (401, 403):
        return Exit.NOT_ALLOWED, [*lines, "give a key with --api-key or BAGSHIFT_API_KEY"]
    if "code" not in error.problem and error.status != 413:
        return Exit.NO_SERVICE, [
            f"what answers at {address} is not Bagshift (status {error.status})"
        ]
    if error.status >= 500:
        return Exit.NO_SERVICE, lines
    return Exit.NOT_FOUND if error.status == 404 else Exit.REFUSED, lines


def _with_flags(message: str) -> str:
    """Where the service advises an option, name its flag."""

    def flag(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2]
        return f"--{name}" if value in (None, "true") else f"--{name} {value}"

    message = message.replace("`header` to true or false", "--header or --no-header")
    return _OPTION.sub(flag, message)
