"""A request costs what its data costs, and what is deleted gives its room back."""

import gzip
import re
import socket
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.app.harness import (
    eventually,
    make_bags,
    npz,
    ok,
    refused,
    run_job,
    unique,
    upload_source,
)
from tests.conftest import new_cluster


@pytest.fixture(scope="module")
def server(request):
    with new_cluster(request, "sqlite") as cluster:
        yield cluster.serve(client_timeout_seconds=2, max_reply_numbers=1000, max_bags=500)


def ask_database(server, query):
    with closing(sqlite3.connect(server.database().url.database)) as connection:
        return connection.execute(query).fetchone()[0]


def open_request(server, path, length):
    connection = socket.create_connection(("127.0.0.1", server.http.base_url.port))
    head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def hashed_text(count, seed):
    rng = np.random.default_rng(seed)
    words = (sorted({n % 2, *rng.integers(2, 2**20, 40).tolist()}) for n in range(count))
    return [
        {"label": own[0], "instances": [{"indices": own, "values": [1] * len(own)}]}
        for own in words
    ]


def test_a_model_of_hashed_text_keeps_only_the_columns_in_use(server):
    http, width = server.http, {"n_features": 2**20}
    source = run_job(http, "/train", bags=hashed_text(100, 0), **width)["model"]
    adapted = run_job(http, "/adapt", source=source, bags=hashed_text(40, 1), **width)["model"]
    for model in (source, adapted):
        assert len(http.get(f"/models/{model}/export").content) < 10e6
        found = ok(http.post("/evaluate", json={"model": model, "bags": hashed_text(40, 2)}))
        assert found["accuracy"] > 0.9


def test_an_upload_whose_client_has_left_stores_nothing(server):
    name, table = unique(), b"bag,x,y\n" + b"a,1.5,2.5\n" * 2_000_000
    with open_request(server, f"/datasets?name={name}", len(table)) as connection:
        connection.sendall(table)
    eventually(lambda: re.search(r'"status": ?499', server.log))
    assert name not in [one["name"] for one in ok(server.http.get("/datasets"))["items"]]
    hidden = "SELECT count(*) FROM blobs WHERE NOT published"
    eventually(lambda: ask_database(server, hidden) == 0, 60)


def test_a_client_that_stops_sending_is_dropped(server):
    with open_request(server, "/datasets", 1000) as connection:
        assert b" 408 " in connection.recv(1000)
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as silent:
        assert silent.recv(1000) == b""


def test_garbled_http_gets_a_problem_document(server):
    with open_request(server, "/a b", 0) as connection:
        assert b'"invalid_http"' in connection.recv(1000)


def test_a_compressed_body_keeps_to_the_ratio_of_files(server):
    packer, zeros = zlib.compressobj(wbits=31), b"0,0\n" * (1 << 20)
    body = b"".join(packer.compress(zeros) for _ in range(70)) + packer.flush()
    sent = server.http.post("/datasets", content=body, headers={"content-encoding": "gzip"})
    refused(sent, 413, "limit_exceeded", "times its size")
    small = gzip.compress(b"x,y\n1,2\n")
    ok(server.http.post("/datasets", content=small, headers={"content-encoding": "gzip"}), 201)


def test_a_long_name_pads_no_other_and_a_longer_one_is_refused(server):
    names = ["n" * 1000, *map(str, range(1999))]
    fields = {"name": unique(), "mean_weights": [1] * 2000, "feature_names": names}
    model = ok(server.http.post("/models", json=fields), 201)["ref"]
    assert len(server.http.get(f"/models/{model}/export").content) < 100_000
    names[0] *= 20
    refused(server.http.post("/models", json=fields), 413, "limit_exceeded", "max_name_length")
    for bags in ({"bags": [[[0] * 2000]], "feature_names": names}, {"bags": [long_id()]}):
        assert server.http.post("/datasets", json=bags).status_code == 413


def long_id():
    return {"id": "n" * 20_000, "instances": [[0]]}


def test_too_large_a_reply_or_table_is_refused(server):
    ask = {"model": upload_source(server.http)["ref"], "bags": make_bags(300)}
    ok(server.http.post("/predict", json=ask))
    refused(server.http.post("/predict", json=ask | {"explain": 5}), 413, "reply_too_large")
    table = "x,y\n" + "1,2\n" * 501
    refused(server.http.post("/datasets", content=table), 413, "limit_exceeded", "500")


def test_a_bare_name_answers_while_its_newest_versions_come_and_go(server):
    http = server.http
    name = upload_source(http)["name"]

    def churn():
        for _ in range(25):
            ok(http.delete(f"/models/{upload_source(http, name=name)['ref']}"), 204)

    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        while not churning.done():
            ok(http.post("/predict", json={"model": name, "bags": make_bags(1)}))
            assert http.get(f"/models/{name}/export").status_code == 200
        churning.result()


def test_an_ended_job_can_be_deleted_and_leaves_the_queue(server):
    job = run_job(server.http, "/train", bags=make_bags(), method="svm")
    ok(server.http.delete(f"/jobs/{job['id']}"), 204)
    assert server.http.get(f"/jobs/{job['id']}").status_code == 404
    ok(server.http.get(f"/models/{job['model']}"))
    eventually(lambda: ask_database(server, "SELECT count(*) FROM workflow_status") == 0)


def test_slides_are_read_once_and_their_deletion_frees_the_disk(server):
    http, database = server.http, Path(server.database().url.database)
    slides = np.random.default_rng(0).random((70_000, 256), "f4")
    places = np.arange(140_000).reshape(-1, 2)
    file = npz(X=slides, offsets=np.arange(0, 70_001, 7000), coords=places)
    dataset = ok(http.post("/datasets", content=file), 201)["id"]
    fields = {"name": unique(), "dictionary": np.eye(256)[:2].tolist(), "weights": [1, -1]}
    ask = {"model": ok(http.post("/models", json=fields), 201)["ref"], "dataset": dataset}

    def predict(**fields):
        return ok(http.post("/predict", json=ask | {"explain": 1} | fields))["predictions"]

    def cached():
        return list(server.log_path.parent.glob("scratch/bagshift-cache-*/*/X"))

    few = predict(indices=[7, 2])
    assert cached() == []
    whole = predict()
    assert (few, predict(), len(cached())) == ([whole[7], whole[2]], whole, 1)
    ok(http.delete(f"/datasets/{dataset}"), 204)
    eventually(lambda: not cached())
    eventually(lambda: sum(one.stat().st_size for one in database.parent.glob("*.db*")) < 30e6)
