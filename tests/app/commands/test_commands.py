"""The client commands, against a real server."""

import csv
import io
import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from typer.testing import CliRunner

from app.cli import cli
from core import Model
from tests.core.formats.writers import hdf5

AWKWARD_IDS = ["=1+1", "[red]a[/red]", "\x1b[2Jb", ":smile:"]


def invoke(*arguments, code=0, **environment):
    result = CliRunner().invoke(
        cli, list(map(str, arguments)), env=environment, catch_exceptions=False
    )
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(scope="module")
def run(sqlite_server):
    return lambda *arguments, **more: invoke(*arguments, BAGSHIFT_URL=sqlite_server.url, **more)


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    """A folder of slides, of which every other has a tell-tale patch, and its table of labels."""
    folder, rng = tmp_path_factory.mktemp("slides"), np.random.default_rng(0)
    for number in range(24):
        features = rng.normal(size=(5, 3)) / 4
        features[2, 0] += 5 * (number % 2)
        coords = np.arange(10).reshape(5, 2) * 256
        (folder / f"s{number}.h5").write_bytes(hdf5(features=features, coords=coords))
    (folder / "s0.svs").write_bytes(b"a slide, which is not sent")
    rows = [f"p{n // 2},s{n},{'tumour' if n % 2 else 'normal'}\n" for n in range(24)]
    (folder / "cohort.csv").write_text("case_id,slide_id,label\n" + "".join(rows))
    return folder


@pytest.fixture(scope="module")
def source(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "source.npz"
    Model([[1, 0, 0]], [1], intercept=-2, classes=["normal", "tumour"]).save(path)
    return json.loads(run("models", "upload", path, "--name", "cli-source", "--json").stdout)["ref"]


@pytest.fixture
def awkward(tmp_path):
    rows = "".join(f"{name},{4 * (n % 2)},0,0\n" for n, name in enumerate(AWKWARD_IDS))
    (path := tmp_path / "new.csv").write_text("bag,a,b,c\n" + rows)
    return path


def test_upload_says_how_a_folder_was_read(run, slides):
    result = run("upload", slides)
    assert "normal (12), tumour (12)" in result.stdout
    assert "group_column='case_id'" in result.stdout
    assert "s0.svs" in result.stderr
    found = json.loads(run("upload", slides, "--labels", slides / "cohort.csv", "--json").stdout)
    assert (found["n_bags"], found["n_groups"], found["name"]) == (24, 12, slides.name)
    assert found["id"] in run("datasets").stdout
    run("datasets", "delete", found["id"])
    run("datasets", "show", found["id"], code=6)


def test_flags_say_how_to_read_a_file(run, tmp_path):
    (path := tmp_path / "table").write_text("drug,active,u,v,a\nx,1,1,2,?\nx,1,3,4,5\n")
    assert "--bag-column" in run("upload", path, code=4).stderr
    flags = ["--bag-column", "drug", "--label-column", "active", "--ignore-columns", "u,v"]
    refused = run("upload", path, *flags, "--json", code=4)
    assert "--missing median" in refused.stderr
    assert json.loads(refused.stdout)["code"] == "missing_value"
    found = json.loads(run("upload", path, *flags, "--missing", "median", "--json").stdout)
    assert (found["n_bags"], found["n_features"]) == (1, 1)


def test_adapt_prints_the_report(run, slides, source):
    result = run("adapt", slides, "--source", source, "--name", "cli-adapted", FORCE_COLOR="1")
    for words in ("cli-adapted:1", "target only", "95% interval", "verdict: "):
        assert words in result.stdout
    assert "sending" in result.stderr
    assert source in run("models", "show", "cli-adapted").stdout
    assert "drifted" in run("drift", slides, "--model", "cli-adapted").stdout


def test_train_from_a_stored_data_set(run, slides):
    dataset = json.loads(run("upload", slides, "--json").stdout)["id"]
    flags = ["--name", "cli-trained", "-p", "n_codewords=4", "-p", "class_weight=balanced"]
    job = json.loads(run("train", "--dataset", dataset, *flags, "--no-wait", "--json").stdout)
    assert job["params"] == {"n_codewords": 4, "class_weight": "balanced"}
    assert json.loads(run("jobs", "--json", "wait", job["id"]).stdout)["model"] == "cli-trained:1"
    assert job["id"] in run("jobs", "--status", "succeeded").stdout
    result = run("evaluate", "--dataset", dataset, "--model", "cli-trained", "--json")
    assert json.loads(result.stdout)["accuracy"] == 1
    assert "n_codewords" in run("train", slides, *flags[:2], "-p", "n_codewords=0", code=4).stderr


def test_a_cancelled_job_is_a_failure(run, slides):
    flags = ["--name", "cli-cancelled", "--no-wait", "--json"]
    # The first job keeps the one worker busy while the last is cancelled.
    jobs = [json.loads(run("train", slides, *flags).stdout)["id"] for _ in range(3)]
    for job in reversed(jobs):
        run("jobs", "cancel", job)
    assert "cancelled" in run("jobs", "wait", jobs[-1], code=1).stderr


def test_predict_and_evaluate_print_tables(run, slides, source):
    lines = run("predict", slides, "--model", source, "--explain", 1).stdout.splitlines()
    assert lines[3].split()[:2] == ["s1", "tumour"]
    assert "2 at (1024, 1280)" in lines[3]
    lone = json.loads(run("predict", slides / "s1.h5", "--model", source, "--json").stdout)
    assert lone["predictions"][0]["id"] == "s1"
    assert "1.000 (95% interval" in run("evaluate", slides, "--model", source).stdout


def test_ids_stay_text(run, source, awkward, tmp_path):
    shown = run("predict", awkward, "--model", source).stdout
    assert all(name.replace("\x1b", "\\x1b") in shown for name in AWKWARD_IDS)
    on_terminal = run("predict", awkward, "--model", source, "--csv", FORCE_COLOR="1").stdout
    assert "\x1b[2J" not in on_terminal
    run("predict", awkward, "--model", source, "-o", tmp_path / "out.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert [row["id"] for row in rows] == ["'=1+1", *AWKWARD_IDS[1:]]
    assert [row["label"] for row in rows] == ["normal", "tumour"] * 2
    assert len(run("suggest", awkward, "--model", source, "--count", 2).stdout.splitlines()) == 4


def test_models_are_exported_promoted_and_deleted(run, source, tmp_path):
    run("models", "export", source, "-o", path := tmp_path / "copy.npz")
    for _ in range(3):
        run("models", "upload", path, "--name", "cli-copy")
    assert "is now cli-copy:1" in run("models", "promote", "cli-copy:1", "production").stdout
    run("models", "delete", "cli-copy:1", code=4)
    run("models", "delete", "cli-copy:2")
    page = json.loads(run("models", "versions", "cli-copy", "--json").stdout)
    assert [model["version"] for model in page["items"]] == [3, 1]
    assert len(json.loads(run("models", "--limit", 1, "--json").stdout)["items"]) == 1
    run("models", "delete", "cli-copy/aliases/production", code=2)


def test_mistakes_have_their_exit_codes(run, awkward, tmp_path):
    run("predict", awkward, "--model", "cli-absent", code=6)
    run("predict", "--model", "m", code=2)
    run("predict", tmp_path / "absent.csv", "--model", "m", code=2)
    run("train", awkward, "--name", "m", "-p", "c1", code=2)
    (tmp_path / "empty").mkdir()
    assert "no files" in run("upload", tmp_path / "empty", code=2).stderr


def test_advice_when_no_service_answers():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = invoke("models", "--url", f"me:secret@127.0.0.1:{closed.getsockname()[1]}", code=3)
    assert "bagshift serve" in result.stderr
    assert "secret" not in result.stderr


def test_the_key_is_sent_and_strangers_are_told_apart():
    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.headers["authorization"] == "Bearer k" else 401)
            self.end_headers()
            self.wfile.write(b"<html>")

    with HTTPServer(("127.0.0.1", 0), Stranger) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            assert "--api-key" in invoke("jobs", "--url", url, code=5).stderr
            assert (
                "not Bagshift" in invoke("jobs", "--url", url, BAGSHIFT_API_KEY="k", code=3).stderr
            )
        finally:
            server.shutdown()


def test_the_commands_cost_serve_no_heavy_import():
    code = "import sys, app.cli; print({'numpy', 'httpx', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
