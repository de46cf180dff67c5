"""The console in Chromium, against real servers."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.conftest import new_cluster, require
from tests.app.harness import PATIENCE, make_bags, npz, ok, run_job, unique, upload_source

KEY, PREDICT_KEY, PREFIX = "key-for-everything", "key-for-predicting", "/ml/bagshift"
MARKUP = "<img src=x onerror=alert(1)>"
SOURCE = {"dictionary": [[1, 0, 0], [0, 1, 0]], "weights": [0.1, -0.1], "classes": ["no", "yes"]}
FLAGS = ["--disable-background-networking", "--disable-quic", "--disable-gpu"]


class Tab:
    """A page that records its errors and its requests."""

    def __init__(self, page, url):
        self.page, self.url, self.errors, self.requests = page, url, [], []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def visit(self, place):
        self.page.goto(f"{self.url}#/{place}")

    def role(self, role, name):
        """Find an element in the topmost dialog, if one is open."""
        scope = self.page.locator(":is(body, dialog[open]):not(:has(dialog[open]))")
        return scope.get_by_role(role, name=name, exact=True)

    def press(self, name):
        self.role("button", name).click()

    def follow(self, name):
        self.role("link", name).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def drop(self, label, name, content):
        self.field(label).set_input_files({"name": name, "mimeType": "", "buffer": content})

    def column(self, table, place):
        return self.role("table", table).locator(f"tbody tr > :nth-child({place})")

    def see(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def download(self, button):
        with self.page.expect_download() as started:
            self.press(button)
        return started.value.path().read_bytes()

    def sign_in(self, key):
        self.field("API key").fill(key)
        self.page.keyboard.press("Enter")

    def forgive(self, status):
        """The browser itself logs each reply that is a refusal."""
        self.errors[:] = [error for error in self.errors if f"status of {status}" not in error]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def open_tab(browser):
    """Opens tabs. None may log an error, or ask for anything outside its service's prefix."""
    tabs = []

    def open_at(url):
        tabs.append(Tab(browser.new_page(), url))
        return tabs[-1]

    yield open_at
    for tab in tabs:
        tab.page.close()
        assert tab.errors == []
        assert [url for url in tab.requests if not url.startswith((tab.url, "blob:"))] == []
        assert [url for url in tab.requests if KEY in url] == []


@pytest.fixture(scope="module")
def guarded(request, browser):
    """A shared server that wants a key, under a path prefix."""
    with new_cluster(request, "sqlite") as cluster:
        server = cluster.serve(api_keys=KEY, predict_keys=PREDICT_KEY, root_path=PREFIX)
        server.http.headers["authorization"] = f"Bearer {KEY}"
        yield server


@pytest.fixture
def tab(open_tab, guarded):
    signed_in = open_tab(f"{guarded.url}/")
    signed_in.visit("")
    signed_in.sign_in(KEY)
    expect(signed_in.role("button", "Forget key")).to_be_visible()
    signed_in.forgive(401)
    return signed_in


def table_of(bags):
    text = io.StringIO()
    rows = [[bag["id"], bag["label"], *row] for bag in bags for row in bag["instances"]]
    csv.writer(text).writerows([["bag", "label", "a", "b", "c"], *rows])
    return text.getvalue().encode()


def store(http, bags, **fields):
    return ok(http.post("/datasets", json={"bags": bags} | fields), 201)["id"]


def test_from_an_empty_service_to_predictions(open_tab, sqlite_cluster):
    server = sqlite_cluster.serve()
    tab = open_tab(f"{server.url}/")
    tab.visit("models")
    tab.follow("Get started")
    expect(tab.role("button", "Adapt")).to_be_disabled()

    tab.press("Upload a model")
    tab.drop("Model file", "tumour.json", json.dumps(SOURCE).encode())
    tab.press("Upload")
    expect(tab.field("Model version")).to_have_value("tumour:1")
    tab.press("Upload bags")
    tab.drop("File of bags", "site-b.csv", table_of(make_bags(40)))
    tab.see("2 classes, 3 features")
    tab.press("Adapt")

    expect(tab.role("heading", "Adapting helped")).to_be_visible()
    (job,) = ok(server.http.get("/jobs"))["items"]
    estimates = ok(server.http.get(f"/jobs/{job['id']}"))["report"]["estimates"]
    order = ("source", "target_only", "dtc", "adapted")
    expect(tab.column("Accuracy with 95% intervals", 2).locator("strong")).to_have_text(
        [f"{estimates[name]['accuracy']:.1%}" for name in order]
    )
    expect(tab.role("img", re.compile("The objective"))).to_be_visible()

    tab.press("Promote")
    tab.press("Promote")
    expect(tab.column("Aliases", 2)).to_have_text(["v2"])
    assert ok(server.http.get("/models/tumour:production"))["version"] == 2

    tab.page.get_by_role("main").get_by_role("link", name="Predict").click()
    new = make_bags(12, seed=1)
    tab.drop("File of bags", "new.csv", table_of(new))
    expect(tab.column("Predictions", 3)).to_have_text([bag["label"] for bag in new])
    saved = list(csv.DictReader(io.StringIO(tab.download("Download CSV").decode())))
    assert [(row["id"], row["label"]) for row in saved] == [(b["id"], b["label"]) for b in new]
    tab.press("bag-3")
    expect(tab.column("Instances", 1)).to_have_count(len(new[3]["instances"]))


def test_the_demo_leads_to_a_verdict_a_comparison_and_a_map(tab):
    tab.press("Load the demo")
    tab.see("The demo is ready")
    tab.follow("See the shift")
    tab.see("These bags have drifted")
    expect(tab.role("region", "Label these next").get_by_role("listitem")).to_have_count(20)
    tab.follow("Adapt to it")
    tab.press("Adapt")
    expect(tab.role("heading", "Adapting helped")).to_be_visible()

    tab.follow("Compare with source")
    datasets = tab.field("Data set")
    datasets.select_option(label="Demo: new site, few labels · 400 bags, 60 labelled")
    tab.see("demo-digits:2 has learned from these bags")
    datasets.select_option(label="Demo: new site, for testing · 497 bags, 497 labelled")
    tab.see("On 497 labelled bags")
    expect(tab.page.get_by_role("note")).to_have_count(0)
    cells = tab.role("region", "Confusion matrix of demo-digits:2").locator("tbody td")
    assert sum(int(text or 0) for text in cells.all_inner_texts()) == 497
    for chart in ("ROC curves", "Calibration curves"):
        expect(tab.role("img", chart)).to_be_visible()

    tab.visit(f"predict?model=demo-digits:2&dataset={datasets.input_value()}")
    tab.column("Predictions", 2).get_by_role("button").first.click()
    tab.role("img", "Map of the instances' contributions").hover(position={"x": 9, "y": 9})
    tab.see(re.compile(r"Instance 0 at \(0, 0\)"))


def test_names_ids_and_labels_stay_text(tab, guarded):
    bags = make_bags(labels=(MARKUP, "__proto__"))
    for index, bag in enumerate(bags):
        bag |= {"id": f"{MARKUP}{index}", "task": f"{MARKUP}{index // 12}"}
    names = [f"{MARKUP}{index}" for index in range(3)]
    dataset = store(guarded.http, bags, name=MARKUP, feature_names=names)
    job = run_job(guarded.http, "/train", dataset=dataset, method="dsvm", description=MARKUP)
    model = job["model"]
    last_to_load = {
        "datasets": ("table", "Data sets"),
        f"datasets/{dataset}?model={model}": ("heading", "No drift found"),
        f"jobs/{job['id']}": ("table", "Tasks"),
        f"models/{job['name']}": ("region", "Lineage"),
        f"compare?a={model}&dataset={dataset}": ("img", "ROC curves"),
        f"predict?model={model}&dataset={dataset}": ("table", "Predictions"),
    }
    for width in (1280, 360):
        tab.page.set_viewport_size({"width": width, "height": 800})
        for place, landmark in last_to_load.items():
            tab.visit(place)
            expect(tab.role(*landmark)).to_be_visible()
            assert MARKUP in tab.page.get_by_role("main").inner_text()
            assert tab.page.locator("main img").count() == 0
            assert tab.page.evaluate("document.documentElement.scrollWidth") <= width, place
    tab.press(f"{MARKUP}0")
    expect(tab.role("heading", f"{MARKUP}0")).to_be_visible()


def test_a_refused_file_offers_the_option_that_mends_it(tab):
    tab.visit("datasets")
    tab.drop("File of bags", "gaps.csv", b"bag,label,a,b\nx,0,1,2\nx,0,NA,3\ny,1,4,5\ny,1,6,NA\n")
    problems = tab.page.get_by_role("alert").get_by_role("listitem")
    expect(problems).to_contain_text([re.compile(r"3.*'a'"), re.compile(r"5.*'b'")])
    tab.forgive(422)
    tab.field("Missing").select_option("median")
    tab.press("Upload")
    expect(tab.role("heading", "gaps.csv")).to_be_visible()
    expect(tab.column("Class balance", 1)).to_have_text(["0", "1"])
    tab.press("Delete")
    tab.press("Delete")
    expect(tab.role("heading", "Data sets")).to_be_visible()
    expect(tab.role("link", "gaps.csv")).to_have_count(0)


def test_an_archive_waits_for_its_table_of_labels(tab):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as slides:
        for name in "abc":
            with slides.open(f"{name}.npy", "w") as member:
                np.save(member, np.full((2, 3), ord(name)))
    tab.visit("datasets")
    tab.drop("File of bags", "slides.zip", archive.getvalue())
    tab.drop("Table of labels", "labels.csv", b"slide_id,label\na,no\nb,yes\nc,yes\n")
    tab.press("Upload")
    expect(tab.column("Class balance", 3)).to_have_text(["1", "2"])


def test_a_report_shows_tasks_against_atoms_and_bears_unknown_values(tab):
    scores = {"n_bags": 9, "metric": "auc", "score": 0.9, "independent": 0.85, "gain": 0.05}
    tasks = [
        {"task": "north", "label": False, "alpha": [3, 1]} | scores,
        {"task": "south", "label": None, "alpha": [0, 2]} | scores | {"gain": None},
    ]
    report = {"verdict": "brand_new", "estimates": None, "tasks": tasks, "novelty": {}}
    job = {"id": "j", "kind": "train", "name": "m", "method": "new", "status": "succeeded"}
    job |= {"model": "m:1", "created_at": "2020-01-01T00:00:00Z", "report": report}
    tab.page.route("**/jobs/j", lambda route: route.fulfill(json=job))
    tab.visit("jobs/j")
    expect(tab.role("heading", "Brand new")).to_be_visible()
    expect(tab.column("Tasks", 6)).to_have_text(["+5.0", "–"])
    cells = tab.role("group", "Tasks against atoms").locator("tbody tr > *")
    expect(cells).to_have_text(["north · false", "75", "25", "south", "", "100"])


def test_a_page_recovers_from_a_service_that_was_away(tab, guarded):
    name = upload_source(guarded.http)["name"]
    tab.page.route("**/versions?*", lambda route: route.fulfill(status=502, body="<h1>"), times=1)
    tab.visit(f"models/{name}")
    tab.see("The service answered with status 502")
    tab.forgive(502)
    tab.press("Try again")
    expect(tab.column("Versions", 1)).to_have_text(["v1"])


def test_an_alias_rolls_back_to_where_it_was_and_a_version_exports(tab, guarded):
    name = unique()
    for _ in range(3):
        upload_source(guarded.http, name=name)
    ok(guarded.http.put(f"/models/{name}/aliases/production", json={"version": 1}))
    tab.visit(f"models/{name}")
    tab.press("Promote")
    tab.see("instead of v1")
    tab.press("Promote")
    expect(tab.column("Aliases", 2)).to_have_text(["v3"])
    tab.press("Roll back production")
    tab.press("Roll back")
    expect(tab.column("Aliases", 2)).to_have_text(["v1"])
    assert tab.download("Export") == guarded.http.get(f"/models/{name}:3/export").content


def test_a_running_job_shows_its_objective_and_can_be_cancelled(tab, guarded):
    rng = np.random.default_rng(0)
    noise = npz(
        X=rng.normal(size=(20_000, 40)),
        offsets=np.arange(0, 20_001, 10),
        labels=rng.integers(2, size=2000),
    )
    dataset = ok(guarded.http.post("/datasets", content=noise), 201)["id"]
    source = upload_source(guarded.http, dictionary=np.eye(2, 40).tolist(), classes=[0, 1])
    tab.visit(f"jobs/new?source={source['ref']}&dataset={dataset}")
    tab.field("Method").select_option("dtc")
    tab.press("More options")
    tab.field("max_iter").fill("100000")
    tab.field("tol").fill("0")
    tab.press("Adapt")
    expect(tab.role("img", re.compile("The objective"))).to_be_visible()
    tab.press("Cancel job")
    tab.see("The job was cancelled")
    job = ok(guarded.http.get("/jobs"))["items"][0]
    assert (job["status"], job["params"]) == ("cancelled", {"max_iter": 100_000, "tol": 0})


def test_all_of_many_predictions_are_sorted_and_searched(tab, guarded):
    model = upload_source(guarded.http)["ref"]
    instances = np.random.default_rng(0).normal(size=(10_000, 3))
    ids = np.array([f"slide-{index}" for index in range(10_000)])
    tab.visit(f"predict?model={model}")
    tab.drop("File of bags", "many.npz", npz(X=instances, ids=ids))
    tab.see("1–25 of 10,000")
    tab.press("Score")
    tab.page.keyboard.press("Enter")
    surest = ids[np.argsort(-np.abs(instances[:, 0] - instances[:, 1]))]
    expect(tab.column("Predictions", 2)).to_have_text(surest[:25].tolist())
    tab.press("Next")
    expect(tab.column("Predictions", 2)).to_have_text(surest[25:50].tolist())
    tab.field("Search by id").fill("slide-9999")
    expect(tab.column("Predictions", 2)).to_have_text(["slide-9999"])


def test_a_shown_curl_command_runs_and_hides_the_key(tab, tmp_path):
    require(shutil.which("curl"), "curl")
    name, content = 'it\'s "$HOME"; a,b.csv', table_of(make_bags())
    (tmp_path / name).write_bytes(content)
    tab.visit("datasets")
    tab.page.route("**/datasets?name=*", lambda route: None)  # hold the upload, to stay on the page
    tab.drop("File of bags", name, content)
    tab.press("curl command to upload a data set")
    command = tab.page.locator("pre").inner_text()
    assert KEY not in command
    environment = {"PATH": os.environ["PATH"], "BAGSHIFT_API_KEY": KEY}
    reply = subprocess.check_output(["sh", "-c", command], cwd=tmp_path, env=environment)
    assert (json.loads(reply)["name"], json.loads(reply)["n_bags"]) == (name, 24)
    tab.page.keyboard.press("Escape")
    expect(tab.role("button", "curl command to upload a data set")).to_be_focused()


def test_a_key_is_asked_for_checked_kept_and_forgotten(open_tab, guarded):
    assert guarded.url.endswith(PREFIX)
    name = upload_source(guarded.http)["name"]
    tab = open_tab(f"{guarded.url}/")
    tab.visit(f"models?search={name}")
    tab.sign_in("wrong")
    tab.see("The service does not know this key")
    tab.sign_in(KEY)
    expect(tab.column("Models", 1)).to_have_text([name])
    tab.forgive(401)
    tab.page.reload()
    expect(tab.column("Models", 1)).to_have_text([name])

    tab.press("Forget key")
    assert KEY not in tab.page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    tab.sign_in(PREDICT_KEY)
    tab.page.get_by_placeholder("name:alias").press_sequentially(f"{name}\n")
    tab.drop("File of bags", "new.csv", table_of(make_bags(4)))
    tab.see("4 predictions")
    tab.forgive(403)


def test_the_api_reference_comes_from_the_service_alone(tab):
    tab.follow("API reference")
    expect(tab.page.locator('[data-path="/adapt"]')).to_be_visible()
