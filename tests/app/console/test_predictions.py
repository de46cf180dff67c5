"""Predicting, deciding, and the account of what was served."""

import codecs
import re

import numpy as np
from playwright.sync_api import expect

from tests.app.console.tab import PHONE, as_csv, job_shown, store, table_of
from tests.app.harness import eventually, make_bags, npz, ok, upload_source

MAP = "Map of the instances' contributions"
PAINTED = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((value, place) => place % 4 === 3 && value).length / (data.length / 4);
}"""


def test_all_of_many_predictions_are_sorted_and_searched(tab, http):
    instances = np.random.default_rng(0).normal(size=(10_000, 3))
    ids = np.array([f"slide-{index}" for index in range(10_000)])
    tab.visit(f"predict?model={upload_source(http)['ref']}")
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


def test_the_csv_is_the_table_as_shown_and_safe_in_a_spreadsheet(tab, http):
    names = ["Müller 1", "Meier", '=Müller, "2"', "Müller 3"]
    dataset = store(http, [bag | {"id": own} for bag, own in zip(make_bags(4), names, strict=True)])
    model = upload_source(http)["ref"]
    tab.visit(f"predict?model={model}&dataset={dataset}")
    own = http.post("/predict", json={"model": model, "dataset": dataset, "output": "csv"})
    assert tab.download("Download CSV").startswith(codecs.BOM_UTF8 + own.content.splitlines()[0])
    tab.field("Search by id").fill("müller")
    tab.press("Index")
    tab.press("Index")
    rows = tab.download_rows("Download 3 rows as CSV")
    assert [row["id"] for row in rows] == ["Müller 3", '\'=Müller, "2"', "Müller 1"]
    assert min(float(row["score_no"]) for row in rows) < 0


def test_a_sequence_wraps_and_distant_pieces_fill_the_map_which_zooms(tab, http):
    rng = np.random.default_rng(0)
    piece = [[256 * x, 256 * y] for x in range(10) for y in range(10)]
    places = {
        "sequence": [[second, 0] for second in range(200)],
        "pieces": piece + [[x + 90_000, y + 70_000] for x, y in piece],
    }
    bags = [
        {"id": name, "instances": rng.normal(size=(200, 3)).tolist(), "coords": coords}
        for name, coords in places.items()
    ]
    tab.page.set_viewport_size(PHONE)
    tab.visit(f"predict?model={upload_source(http)['ref']}&dataset={store(http, bags)}")
    canvas = tab.role("img", MAP)
    tab.press("sequence")
    canvas.hover(position={"x": 5, "y": 25})
    tab.see("Instance 20 at (20, 0)")
    tab.press("Close")
    tab.press("pieces")
    tab.press("Zoom in")
    expect(canvas).to_have_class("zoomed")
    tab.press("Zoom out")
    assert eventually(lambda: canvas.evaluate(PAINTED)) > 0.3
    name = tab.column("Instances", 1).first.locator("span")
    assert name.evaluate("own => own.scrollWidth <= own.clientWidth")


def test_calibrating_sets_a_threshold_and_a_review_band_that_predictions_show(tab, http):
    bags = [bag | {"group": f"p{n // 4}{bag['label']}"} for n, bag in enumerate(make_bags(200))]
    source = upload_source(http, dictionary=[[0, 0, 1], [0, 1, 0]], weights=[1, 0.15])
    dataset = store(http, bags)
    tab.visit(f"models/{source['name']}")
    tab.follow("Calibrate")
    tab.field("Data set").select_option(dataset)
    tab.field("Least specificity").fill("0.95")
    tab.field("Most error").fill("0.15")
    tab.press("Calibrate")
    job = job_shown(tab, http)
    threshold, review = job["report"]["threshold"], job["report"]["review"]
    assert (job["model"], job["method"]) == (f"{source['name']}:2", "calibrate")
    expect(tab.role("region", "Threshold")).to_contain_text(f"{threshold['specificity']:.1%}")
    expect(tab.role("region", "Review by a person")).to_contain_text(f"{review['error']:.1%}")

    tab.visit(f"predict?model={job['model']}&dataset={dataset}")
    tab.see(f"says “yes” from a probability of {threshold['probability']:.1%}")
    tab.field("Predicted label").select_option("review")
    expect(tab.column("Predictions", 4).first).to_contain_text("Review")
    tab.field("One answer for each group").check()
    tab.see("100 predictions")

    tab.visit(f"jobs/new?source={job['model']}&dataset={dataset}&method=calibrate")
    tab.field("Keep the source's goals").uncheck()
    tab.press("Calibrate")
    assert "threshold" not in job_shown(tab, http)["report"]


def test_recorded_answers_get_true_labels_and_a_chart(tab, http):
    model, bags = upload_source(http, weights=[-1, 1]), make_bags(10)
    tab.visit(f"models/{model['name']}?tab=service")
    tab.follow("Go to Predict")
    tab.field("Record the answers").check()
    tab.drop("File of bags", "new.csv", table_of(bags))
    tab.press("bag-0")
    expect(tab.role("img", MAP)).to_be_visible()
    tab.press("Close")
    tab.follow("Give their true labels")
    tab.see("Accuracy is not known")
    assert len(ok(http.get("/predictions", params={"model": model["ref"]}))["items"]) == 10

    tab.press("True labels from a table")
    truth = [[bag["id"], bag["label"]] for bag in bags[:8]]
    tab.drop("Table of labels", "truth.csv", as_csv([["id", "label"], *truth]))
    tab.see("8 labels matched 8 predictions")
    tab.press("Close")
    tab.field("True label of bag-0").select_option("yes")
    expect(tab.role("img", re.compile(r"Accuracy in service.*87\.5%"))).to_be_visible()
