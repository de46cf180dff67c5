"""What an ended job leaves behind."""

import sqlite3
from contextlib import closing

from tests.app.harness import (
    eventually,
    make_bags,
    ok,
    run_job,
)


def ask_database(server, query):
    with closing(sqlite3.connect(server.database().url.database)) as connection:
        return connection.execute(query).fetchone()[0]


def test_an_ended_job_can_be_deleted_and_leaves_the_queue(sqlite_server):
    job = run_job(sqlite_server.http, "/train", bags=make_bags(), method="svm")
    ok(sqlite_server.http.delete(f"/jobs/{job['id']}"), 204)
    assert sqlite_server.http.get(f"/jobs/{job['id']}").status_code == 404
    ok(sqlite_server.http.get(f"/models/{job['model']}"))
    eventually(lambda: ask_database(sqlite_server, "SELECT count(*) FROM workflow_status") == 0)
