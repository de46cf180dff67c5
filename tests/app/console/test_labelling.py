"""A data set that changes, and rounds of labelling."""

import re

from playwright.sync_api import expect

from tests.app.console.tab import as_csv, job_shown, labels_in, store, table_of, unlabelled
from tests.app.harness import make_bags, ok, run_job, unique, upload_source


def queue_of(tab, length):
    names = tab.role("list", "Bags to label").locator("span")
    expect(names).to_have_count(length)
    return names.all_inner_texts()


def test_a_data_set_is_renamed_edited_and_added_to(tab, http):
    bags, name = make_bags(14), unique("Zürich")
    dataset = store(http, bags[:12], feature_names=["a", "b", "c"])
    tab.visit(f"datasets/{dataset}")
    tab.press("Rename")
    tab.field("Name").fill(name)
    tab.press("Rename")
    expect(tab.role("heading", name)).to_be_visible()

    tab.press("Edit bag-0")
    tab.field("Label").fill("")
    tab.field("Group").fill("p1")
    tab.press("Save")
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    tab.field("Show").select_option("Unlabelled")
    expect(tab.column("Bags", 1)).to_have_text(["bag-0"])
    expect(tab.column("Bags", 3)).to_have_text(["p1"])

    tab.press("Add bags")
    tab.drop("File of bags", "more.csv", table_of(bags[12:]))
    tab.press("Add these bags")
    tab.field("Show").select_option("All")
    tab.see("1–10 of 14")
    assert labels_in(http, dataset) == {bag["id"]: bag["label"] for bag in bags[1:]}


def test_labels_come_by_key_click_and_table_and_each_round_is_drawn(tab, http):
    bags = make_bags(80)
    truth = {bag["id"]: bag["label"] for bag in bags}
    dataset = store(http, bags[:12] + unlabelled(bags[12:]))
    goals = {"class_shares": {"no": 0.5, "yes": 0.5}, "min_recall": 0.7, "positive_label": "yes"}
    source = upload_source(http)["ref"]
    first = run_job(http, "/adapt", source=source, dataset=dataset, params=goals)
    tab.visit(f"datasets/{dataset}")
    tab.follow("Label these next")
    names = queue_of(tab, 20)

    for name in names[:8]:
        tab.page.keyboard.press("1" if truth[name] == "no" else "2")
    tab.press(f"Label as {truth[names[8]]}")
    for key in ("ArrowLeft", "ArrowLeft", "Backspace"):
        tab.page.keyboard.press(key)
    tab.see("8 of 20 labelled")
    given = [*list(truth)[:12], *names[:7], names[8]]
    assert labels_in(http, dataset) == {name: truth[name] for name in given}

    listed = tab.download_rows("Download the list")
    filled = [["id", "label"], *([row["id"], truth[row["id"]]] for row in listed)]
    tab.drop("Table of labels", "to-label.csv", as_csv(filled))
    tab.see("20 of 20 labelled")
    tab.press("Adapt again")
    second = job_shown(tab, http)
    assert (second["model"], second["source"]) == (f"{first['name']}:2", source)
    assert second["params"] == goals
    accuracy = second["report"]["estimates"]["adapted"]["accuracy"]
    told = rf"against labels.*:1, 12 labels.*:2, 32 labels: {accuracy:.1%}"
    expect(tab.role("img", re.compile(told))).to_be_visible()

    tab.follow("Adapt")
    tab.field("Data set").select_option(dataset)
    tab.press("Adapt")
    tab.see(f"fitted on 32 of the labelled bags, so this round began again from {source}")
    expect(tab.role("heading", "Adapting helped, over all rounds")).to_be_visible()


def test_a_label_that_was_not_saved_says_so_and_is_sent_again(tab, http):
    dataset = store(http, unlabelled(make_bags(6)))
    tab.visit(f"datasets/{dataset}/label?model={upload_source(http)['ref']}")
    names = queue_of(tab, 6)
    tab.forgive("ERR_FAILED")
    tab.page.route("**/bags", lambda route: route.abort(), times=1)
    tab.page.keyboard.press("2")
    tab.field("Another label").press_sequentially("maybe\n")
    tab.see(f"Not saved: {names[0]}")
    tab.see("1 of 6 labelled")
    tab.press("Try again")
    tab.see("2 of 6 labelled")
    assert labels_in(http, dataset) == {names[0]: "yes", names[1]: "maybe"}
    expect(tab.role("button", "Adapt")).to_be_disabled()
    tab.field("Add new classes").check()
    expect(tab.role("button", "Adapt")).to_be_enabled()


def test_bags_are_labelled_for_an_external_model_after_a_table_brings_its_scores(tab, http):
    bags, fields = make_bags(60), {"classes": ["no", "yes"], "external": "probabilities"}
    model = ok(http.post("/models", json={"name": unique()} | fields), 201)["ref"]
    dataset = store(http, unlabelled(bags))
    tab.visit(f"jobs/new?source={model}&dataset={dataset}")
    tab.see("These bags lack your model's output")
    tab.visit(f"datasets/{dataset}")
    tab.press("Labels from a table")
    tab.press("Reading options")
    tab.field("Score columns").fill("p")
    rows = [[bag["id"], 0.7 if bag["label"] == "yes" else 0.4] for bag in bags]
    tab.drop("Table of labels", "scores.csv", as_csv([["id", "p"], *rows]))
    tab.see("The table is applied")
    tab.visit(f"datasets/{dataset}/label?model={model}")
    tab.see("No instance bears on this model's answer")
    tab.press("Adapt")
    assert job_shown(tab, http)["verdict"] == "unverified"


def test_drift_is_measured_against_a_stored_data_set(tab, http):
    bags = make_bags(60)
    moved = [
        bag | {"instances": [[x + 5 for x in row] for row in bag["instances"]]} for bag in bags
    ]
    reference, dataset = store(http, make_bags(60, seed=1)), store(http, moved)
    tab.visit(f"datasets/{dataset}?model={upload_source(http)['ref']}")
    tab.see("Drift cannot be told")
    tab.field("Compared with").select_option(reference)
    tab.see("These bags have drifted")
