"""A small client of the service, for the demo, the command line and the benchmarks."""

from typing import Any

import httpx

from core.errors import BagshiftError


class RefusedError(BagshiftError):
    """The service answered with an error."""

    def __init__(self, response: httpx.Response) -> None:
        try:
            self.problem: dict[str, Any] = dict(response.json())
        except (ValueError, TypeError):
            self.problem = {}
        self.status = response.status_code
        self.code = self.problem.get("code", "error")
        super().__init__(self.problem.get("detail", f"the service answered {self.status}"))


class JobFailedError(BagshiftError):
    """A job ended without a model."""

    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        super().__init__(f"job {job['id']} {job['status']}: {job['error'] or 'no model was made'}")


class Client:
    def __init__(self, url: str, api_key: str | None = None) -> None:
        self.url = url.rstrip("/")
        self.http = httpx.Client(
            base_url=self.url,
            headers={"authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=httpx.Timeout(None, connect=10),
            trust_env=httpx.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
        )

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        response = self.http.request(method, path, **options)
        if not response.is_success:
            raise RefusedError(response)
        return response

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, params=query).json()

    def post(self, path: str, **fields: Any) -> Any:
        return self.request("POST", path, json=fields).json()

    def post_file(self, path: str, content: bytes, **query: Any) -> Any:
        return self.request("POST", path, content=content, params=query).json()

    def run_job(self, path: str, **fields: Any) -> dict[str, Any]:
        """Submit a job, and return it once it has succeeded."""
        job: dict[str, Any] = self.post(path, **fields)
        while job["status"] in ("queued", "running"):
            job = self.get(f"/jobs/{job['id']}", wait=30)
        if job["status"] != "succeeded":
            raise JobFailedError(job)
        return job
