"""The client's methods, against a real server."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from bagshift import BagshiftWarning, Client, InputError, JobFailedError, RefusedError
from bagshift.sending import native
from bagshift.sending.matrices import from_memory
from tests.bagshift.samples import SOURCE, probabilities, site
from tests.docs.test_documentation import ROOT, blocks

BAGS, LABELS = site()
IDS = [f"s{n}" for n in range(40)]
CLASSES = ["no", "yes"]


@pytest.fixture(scope="module")
def adapted(api):
    source = api.upload_model(SOURCE, name="routes-source")
    return api.adapt(BAGS, labels=LABELS, source=source, name="routes", seed=np.int64(1))


def test_a_function_is_adapted_and_runs_again_when_needed(api, sqlite_server):
    job = api.adapt(BAGS, labels=LABELS, source=probabilities, classes=CLASSES, name="mine")
    assert (job.source, api.model(job).needs_external_scores) == ("mine-source:1", True)
    new, truth = site(10, seed=1)
    assert api.predict(job.model, new).labels == truth
    assert api.evaluate("mine", new, labels=truth).accuracy == 1
    with Client(sqlite_server.url) as other:
        assert other.predict("mine", new, source=probabilities).labels == truth
        with pytest.raises(RefusedError) as refused:
            other.predict("mine", new)
    assert refused.value.code == "missing_external_scores"
    alone = {"source": probabilities, "classes": CLASSES, "params": {"standalone": True}}
    job = api.adapt(site(60)[0], name="mine", **alone)
    assert (job.source, job.verdict) == ("mine-source:1", "unverified")
    assert not api.model(job).needs_external_scores


def test_a_function_runs_on_files(api, tmp_path):
    model = api.register("on-files", np.array(CLASSES))
    (folder := tmp_path / "bags").mkdir()
    for name, bag in zip(IDS[:4], BAGS, strict=False):
        np.save(folder / f"{name}.npy", bag)
    (folder / "labels.csv").write_text("id,label\ns0,no\ns1,yes\ns2,no\ns3,no\n")
    matrices = from_memory(BAGS[:4])
    matrices.add({"labels": ["no", "yes", None, "no"]})
    native.write(matrices, tmp_path / "bags.npz")
    for path, accuracy in ((folder, 3 / 4), (tmp_path / "bags.npz", 2 / 3)):
        found = api.predict(model, path, source=probabilities)
        np.testing.assert_allclose(found.probabilities, list(map(probabilities, BAGS[:4])), 1e-4)
        assert api.evaluate(model, path, source=probabilities).accuracy == pytest.approx(accuracy)
    stored = api.upload(BAGS, external_scores=probabilities)
    assert api.predict(model, stored).labels == LABELS
    with pytest.raises(InputError, match="external_scores=function"):
        api.adapt(stored, source=lambda _: 0.5, classes=CLASSES, name="other-scores")


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (lambda bag: bag, InputError, r"bag 's0', the function's result: .* shape \(3, 3\)"),
        (lambda bag: [2.0, -1.0], RefusedError, "between 0 and 1"),
        (lambda bag: 1 / 0, ZeroDivisionError, "raised this on bag 's0'"),
    ],
)
def test_a_faulty_function_is_named_and_leaves_no_model(api, function, error, words):
    with pytest.raises(error, match=words):
        api.adapt(BAGS, ids=IDS, source=function, classes=CLASSES, name="faulty")
    assert api.models(search="faulty") == []


def test_a_data_set_changes(api):
    stored = api.upload(BAGS[:4], ids=[3, 2, 1, 0], name="first")
    api.label(stored, {3: "no", "2": "yes"}, groups=["a", "a", "b", None])
    api.label(stored, {np.int64(3): "no", 0: None}, by="index")
    api.label(stored, pd.DataFrame({"id": [1], "label": ["no"]}))
    grown = api.append(stored, BAGS[4:6], ids=["x", "y"], labels=LABELS[4:6])
    assert (grown.revision, api.rename_dataset(stored, "second").name) == (5, "second")
    assert [bag.label for bag in api.bags(stored)] == [None, "yes", "no", "no", "no", "yes"]
    assert [(bag.id, bag.group) for bag in api.bags(stored, labelled=False)] == [("3", "a")]
    assert api.datasets(limit=1)[0].id == stored.id
    api.delete_dataset(stored)
    with pytest.raises(RefusedError) as refused:
        api.dataset(stored)
    assert pickle.loads(pickle.dumps(refused.value)).status == 404


def test_lists_run_over_pages_and_a_preview_stores_nothing(api):
    assert len(api.bags(api.upload(np.ones((1005, 1))))) == 1005
    before = len(api.datasets())
    assert api.preview(BAGS, labels=LABELS).preview[1].label == "yes"
    assert len(api.datasets()) == before


def test_suggested_bags_are_labelled_by_their_indices(api, adapted):
    pool, truth = site(seed=2)
    asked = api.suggest(adapted, stored := api.upload(pool), count=3)
    assert api.label(stored, {n: truth[n] for n in asked.indices}).n_unlabelled == 37
    moved = site(seed=3, shift=5)[0]
    assert api.drift("routes-source", moved, reference=stored).drifted is True


def test_jobs_are_repeated_by_key_and_failures_raised(api, adapted):
    same = {"labels": LABELS, "name": "keyed", "wait": False}
    busy = api.train(BAGS, **same)
    first, second = (api.train(BAGS, idempotency_key="once", **same) for _ in range(2))
    assert first.id == second.id
    api.cancel(first), api.cancel(busy)
    with pytest.raises(JobFailedError) as failed:
        api.wait(first)
    assert failed.value.code == "cancelled"
    api.delete_job(first)
    assert first.id not in [job.id for job in api.jobs(status="cancelled")]


def test_a_model_is_served_and_accounted_for(api, adapted, tmp_path):
    copy = api.upload_model(api.export(adapted, tmp_path / "copy.npz"), name="routes")
    api.promote(adapted, "live")
    assert api.promote(copy, "live", dry_run=True).version == 2
    assert api.promote(copy, "live", reason="newer").previous_version == 1
    assert api.rollback("routes", "live").ref == adapted.model
    assert [entry.reason for entry in api.history("routes", limit=2)] == [None, "newer"]
    assert "newer" in api.card("routes:live")
    served = api.predict("routes:live", BAGS[:3], ids=IDS[:3], record=True)
    assert api.feedback({served.prediction_ids[0]: "yes"}).n_matched == 1
    assert api.feedback({"s1": "yes", "s9": "no"}, model="routes").unmatched == ["s9"]
    assert [p.id for p in api.predictions(model=adapted, labelled=False)] == ["s2"]
    assert api.performance(adapted).periods[-1].accuracy == 0.5
    graph = onnxruntime.InferenceSession(api.export(adapted, tmp_path / "graph.onnx"))
    (scores,) = graph.run(["scores"], {"instances": BAGS[1]})
    np.testing.assert_allclose(scores, served.scores[1], atol=1e-4)
    api.delete_alias("routes", "live"), api.delete_model(copy)
    assert [model.aliases for model in api.versions("routes")] == [[]]


def test_the_inference_protocol(api, adapted):
    found = api.infer(adapted, np.vstack(BAGS[:2]), lengths=[3, 4])
    assert found["label"].tolist() == LABELS[:2]
    assert (api.signature("routes").inputs[0].shape, api.is_ready()) == ([-1, 3], True)


def test_replies_print_as_tables_and_keep_text_as_text(api, adapted):
    assert "on held-out bags" in repr(adapted)
    assert json.loads(json.dumps(adapted))["report"] == adapted.report
    found = api.predict(adapted, BAGS, ids=["<script>\x1b[2J", *IDS[1:]])
    assert "<script>\\x1b[2J" in repr(found)
    assert "&lt;script&gt;" in found._repr_html_()
    assert repr(found).endswith("and 20 more rows")
    assert "<table>" in api.jobs()._repr_html_()


def test_warnings_point_at_the_callers_line(sqlite_server):
    with pytest.warns(BagshiftWarning, match="the id") as heard:
        Client(sqlite_server.url).preview(BAGS[:2], ids=["a", "a"])
    assert heard[0].filename == __file__


def test_the_guide_runs_in_a_project_with_its_own_app_and_core(sqlite_server, tmp_path):
    for name in ("app", "core"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the client imported this')")
    first, pipeline = blocks("docs/guide.md", "python")[:2]
    light = (
        "import sys; from bagshift import Client; assert not {'numpy', 'pyarrow'} & {*sys.modules}"
    )
    environment = os.environ | {"BAGSHIFT_URL": sqlite_server.url, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", "\n".join([light, first, pipeline])]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert float(printed.split()[-1]) > 0.9
