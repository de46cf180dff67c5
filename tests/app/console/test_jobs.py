"""A job's form, its progress and its report."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.app.console.tab import as_csv, job_shown, store
from tests.app.harness import make_bags, npz, ok, run_job, unique, upload_source


def test_a_result_gets_a_name_of_its_own_and_a_name_in_use_is_pointed_out(tab, http):
    source, name = upload_source(http), tab.field("Name of the result")
    upload_source(http, name=f"{source['name']}-adapted")
    proposals = {
        "site-1.csv": (f"{source['name']}-site-1", "site-1"),
        "Zürich 2.tar.gz": (f"{source['name']}-zurich-2", "Zurich-2"),
        "данные.csv": (f"{source['name']}-adapted-2", "model"),
    }
    for file, (adapted, trained) in proposals.items():
        dataset = store(http, make_bags(), name=file)
        tab.visit(f"jobs/new?kind=train&dataset={dataset}")
        expect(name).to_have_value(trained)
        tab.visit(f"jobs/new?source={source['ref']}&dataset={dataset}")
        expect(name).to_have_value(adapted)
    expect(tab.page.get_by_role("note")).to_have_count(0)
    name.fill(source["name"])
    tab.see(f"“{source['name']}” is in use, and gets a new version")


def test_a_refusal_keeps_a_fields_name_as_it_is_spelt(tab, http):
    source, dataset = upload_source(http)["ref"], store(http, make_bags())
    tab.visit(f"jobs/new?source={source}&dataset={dataset}&method=dtc")
    tab.press("More options")
    tab.field("c1").fill("0")
    tab.forgive(422)
    tab.press("Adapt")
    expect(tab.page.get_by_role("alert").locator("p")).to_have_text(
        "params.c1: expected a number above 0"
    )


def test_a_job_is_followed_cancelled_set_up_again_and_deleted(tab, http):
    rng = np.random.default_rng(0)
    noise = npz(
        X=rng.normal(size=(20_000, 40)),
        offsets=np.arange(0, 20_001, 10),
        labels=rng.integers(2, size=2000),
    )
    dataset = ok(http.post("/datasets", content=noise), 201)["id"]
    source = upload_source(http, dictionary=np.eye(2, 40).tolist(), classes=[0, 1])
    typed = {"Name of the result": unique(), "max_iter": "100000", "tol": "0", "Seed": "7"}
    typed |= {"Share of 0": "0.9", "Least recall": "0.8", "Description": "a note"}
    tab.visit(f"jobs/new?source={source['ref']}&dataset={dataset}")
    tab.field("Method").select_option("dtc")
    tab.press("More options")
    for label, text in typed.items():
        tab.field(label).fill(text)
    tab.follow("See the shift")
    tab.see("Drift cannot be told")
    tab.page.go_back()
    expect(tab.field("Name of the result")).to_have_value(typed["Name of the result"])
    tab.press("Adapt")
    expect(tab.role("img", re.compile("The objective"))).to_be_visible()

    tab.forgive(409, 404)
    tab.visit(f"datasets/{dataset}")
    tab.press("Delete")
    tab.press("Delete")
    tab.follow("A job")
    tab.press("Cancel job")
    tab.see("The job was cancelled")
    job = job_shown(tab, http)
    goals = {"class_shares": {"0": 0.9}, "min_recall": 0.8, "positive_label": 1}
    assert job["params"] == {"max_iter": 100_000, "tol": 0} | goals

    tab.follow("Set up again")
    expect(tab.field("Method")).to_have_value("dtc")
    tab.press("More options")
    for label, text in typed.items():
        expect(tab.field(label)).to_have_value(text)
    tab.page.go_back()
    tab.press("Delete")
    tab.press("Delete")
    expect(tab.role("heading", "Jobs")).to_be_visible()
    assert http.get(f"/jobs/{job['id']}").status_code == 404


def test_an_external_model_is_registered_and_adapted_to_stand_alone_with_a_new_class(tab, http):
    name, rows = unique(), [["bag", "label", "a", "b", "c", "p0", "p1"]]
    for bag in make_bags(48, labels=("no", "yes", "other")):
        chance = 0.8 if bag["label"] == "yes" else 0.3
        rows += [[bag["id"], bag["label"], *row, 1 - chance, chance] for row in bag["instances"]]
    tab.visit("")
    tab.press("Use your own model")
    tab.field("Name").fill(name)
    tab.field("Classes").fill("no, yes")
    tab.press("Register")
    tab.field("Stand alone").check()
    tab.press("Upload bags")
    tab.see("in this order: no, yes")
    tab.field("Score columns").fill("p0,p1")
    tab.drop("File of bags", "scored.csv", as_csv(rows))
    expect(tab.column("Some of the bags", 3).first).to_have_text("0.7, 0.3")
    tab.press("Store")
    tab.field("Add new classes").check()
    tab.press("Adapt")
    model = ok(http.get(f"/models/{job_shown(tab, http)['model']}"))
    assert (model["classes"], model["n_features"]) == (["no", "yes", "other"], 3)
    assert not model["needs_external_scores"]
    tab.see("Standing alone changes accuracy by")


def test_what_was_deleted_is_named_so_and_leads_nowhere(tab, http):
    source, name = upload_source(http)["ref"], unique("site")
    dataset, twin = (store(http, make_bags(40), name=name) for _ in range(2))
    job = run_job(http, "/adapt", source=source, dataset=dataset)
    tab.visit("jobs")
    expect(tab.column("Jobs", 1).first).to_contain_text(f"to {name}")
    expect(tab.column("Jobs", 2).first).to_have_text("Helped")
    tab.visit("jobs/new")
    for place, own in enumerate((dataset, twin), 1):
        expect(tab.page.locator(f"option[value={own}]")).to_contain_text(f"{name} ({place}, ")

    tab.forgive(404)
    for place in (f"models/{source}", f"datasets/{dataset}"):
        ok(http.delete(f"/{place}"), 204)
    tab.visit(f"jobs/{job['id']}")
    tab.see(f"{source} (deleted)")
    tab.see("a deleted data set")
    expect(tab.role("link", "Compare with source")).to_have_count(0)
    tab.follow("Set up again")
    expect(tab.field("Data set").locator(":checked")).to_have_text("A deleted data set")
    expect(tab.role("button", "Adapt")).to_be_disabled()


def test_a_report_keeps_measures_apart_and_bears_unknown_values(tab):
    scores = {"n_bags": 9, "metric": "auc", "score": 0.9, "independent": 0.85, "gain": 0.05}
    tasks = [
        {"task": "north", "label": False, "alpha": [3, 1]} | scores,
        {"task": "south", "label": None, "alpha": [0, 2]} | scores | {"gain": None},
        {"task": "west", "alpha": [1, 1]} | scores | {"metric": "accuracy", "gain": -0.2},
    ]
    report = {"verdict": "brand_new", "estimates": None, "tasks": tasks, "novelty": {}}
    job = {"id": "j", "kind": "train", "name": "m", "method": "new", "status": "succeeded"}
    job |= {"created_at": "2020-01-01T00:00:00Z", "report": report}
    tab.page.route("**/jobs/j", lambda route: route.fulfill(json=job))
    tab.visit("jobs/j")
    expect(tab.role("heading", "Brand new")).to_be_visible()
    expect(tab.column("Tasks", 6)).to_have_text(["+5.0", "–", "−20.0"])
    tab.see("In AUC, 1 of 1 task gained, and the mean change is +5.0 points")
    tab.see("In accuracy, 0 of 1 task gained, and the mean change is −20.0 points")
    cells = tab.role("group", "Tasks against atoms").locator("tbody tr > *")
    expect(cells).to_have_text(
        ["north · false", "75", "25", "south", "", "100", "west", "50", "50"]
    )


def test_what_was_said_of_one_model_or_site_does_not_pass_unseen_to_the_next(tab, http):
    first, own = (upload_source(http, classes=[0, 1]) for _ in range(2))
    site, other = (store(http, make_bags(labels=(0, 1))) for _ in range(2))
    shares = '{"class_shares":{"0":0.1,"1":0.1},"max_iter":7}'
    for field, choice in {"Model": own["name"], "Data set": other}.items():
        tab.visit(f"jobs/new?source={first['ref']}&dataset={site}&method=dtc&params={shares}")
        expect(tab.role("button", "Adapt")).to_be_disabled()
        expect(tab.field("Share of 0")).to_have_value("0.1")
        tab.field(field).select_option(choice)
        expect(tab.role("button", "Adapt")).to_be_enabled()
        tab.see("Set: max_iter.")


def test_a_training_tells_each_recall_and_takes_an_aim_and_many_classes(tab, http):
    bags = make_bags(36, labels=[n + 0.5 for n in range(12)], width=12)
    dataset = store(http, [bag | {"label": str(bag["label"])} for bag in bags])
    tab.visit(f"jobs/new?kind=train&dataset={dataset}&method=svm&name={unique()}")
    tab.field("These numbers are classes").check()
    tab.press("More options")
    tab.field("Aim").select_option("Balanced accuracy")
    tab.press("Train")
    job = job_shown(tab, http)
    assert job["params"] == {"many_classes": True, "metric": "balanced_accuracy"}
    tab.see(job["report"]["advice"])
    trained = job["report"]["estimates"]["trained"]
    expect(tab.column("Accuracy with 95% intervals", 2)).to_contain_text(
        f"{trained['accuracy']:.1%}"
    )
    recalls = [f"{one['recall']:.1%}" for one in trained["per_class"][:10]]
    expect(tab.column("Recalls", 3)).to_have_text(recalls)


def test_a_verdict_is_shown_in_the_services_words_with_the_gains_that_decide(tab):
    gains = {"accuracy": -0.1, "balanced_accuracy": 0.2, "specificity": 0.3}
    report = {
        "verdict": "trade_off",
        "title": "Its own title",
        "advice": "Its own advice.",
        "n_labels": 0,
        "differences": {name: {"value": v, "low": v, "high": v} for name, v in gains.items()},
        "difference_from_start": {"accuracy": 0.4, "low": 0.3, "high": 0.5},
        "decided_by": ["specificity"],
        "at_goal": {"goal": "min_recall", "wanted": 0.9, "rate": "specificity"}
        | {"source": 0.5, "adapted": 0.8},
    }
    job = {"id": "j", "kind": "adapt", "name": "m", "method": "auto", "status": "succeeded"}
    job |= {"created_at": "2020-01-01T00:00:00Z", "report": report}
    tab.page.route("**/jobs/j", lambda route: route.fulfill(json=job))
    tab.visit("jobs/j")
    verdict = tab.role("region", "Verdict")
    expect(verdict).to_contain_text("Its own titleIts own advice.")
    expect(verdict.locator("strong")).to_have_text(["+40.0 points", "+30.0 points"])
    tab.see("at a recall of 90%, where specificity is 50.0% for the source and 80.0% now")


def test_a_refusal_about_a_models_output_speaks_the_forms_words(tab, http):
    fields = {"name": unique(), "classes": ["no", "yes"], "external": "probabilities"}
    tab.visit(f"predict?model={ok(http.post('/models', json=fields), 201)['ref']}")
    tab.see("in this order: no, yes")
    tab.forgive(422)
    for name, content in {"a.csv": b"bag,a\nx,1\n", "a.npz": npz(X=np.ones((2, 1)))}.items():
        with tab.page.expect_response("**/predict?*"):
            tab.drop("File of bags", name, content)
        expect(tab.page.get_by_role("alert")).to_contain_text("“Score columns”")
        expect(tab.page.get_by_role("alert")).not_to_contain_text("_")
