"""What an ended job leaves behind."""

from tests.app.harness import (
    eventually,
    make_bags,
    ok,
    run_job,
)
from tests.app.http.test_connections import ask_database


def test_an_ended_job_can_be_deleted_and_leaves_the_queue(sqlite_server):
    job = run_job(sqlite_server.http, "/train", bags=make_bags(), method="svm")
    ok(sqlite_server.http.delete(f"/jobs/{job['id']}"), 204)
    assert sqlite_server.http.get(f"/jobs/{job['id']}").status_code == 404
    ok(sqlite_server.http.get(f"/models/{job['model']}"))
    eventually(lambda: ask_database(sqlite_server, "SELECT count(*) FROM workflow_status") == 0)
