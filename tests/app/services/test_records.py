"""Recorded predictions, their feedback, and a model's performance in service."""

import time

import pytest
import sqlalchemy as sa

from app.storage import records
from app.storage.record_tables import Prediction
from tests.app.harness import eventually, make_bags, ok, refused, run_job, upload_source

YES, NO = [[1, 0, 0]], [[0, 1, 0]]


def predict(http, model, bags, **options):
    body = {"model": model, "bags": bags, "record": True}
    return ok(http.post("/predict", json=body, **options))["predictions"]


def named(*names, instances=YES):
    return [{"id": name, "instances": instances} for name in names]


def listed(http, **query):
    return ok(http.get("/predictions", params=query))["items"]


def feed(http, *labels, **fields):
    return http.post("/feedback", json={"labels": labels} | fields)


def test_a_prediction_is_kept_only_when_asked(http):
    model = run_job(http, "/train", bags=make_bags(12), method="svm")["model"]
    (quiet,) = ok(http.post("/predict", json={"model": model, "bags": [YES]}))["predictions"]
    assert "prediction_id" not in quiet
    odd = "a'\"\\\n☃"
    answer, _ = predict(http, model, named(odd, "b"), headers={"x-request-id": model[:-2]})
    assert len(listed(http, model=model)) == len(listed(http, request_id=model[:-2])) == 2
    (kept,) = listed(http, model=model[:-2], id=odd)
    assert (kept["model"], kept["true_label"]) == (model, None)
    for name in ("prediction_id", "id", "label", "probabilities"):
        assert kept[name] == answer[name]


def test_feedback_straight_after_the_reply_finds_it_on_another_server(two_servers):
    first, second = (server.http for server in two_servers)
    model = upload_source(first)["name"]
    for _ in range(3):
        (answer,) = predict(first, model, named("a"))
        found = ok(feed(second, {"prediction_id": answer["prediction_id"], "label": "no"}))
        assert (found["n_matched"], found["unmatched"]) == (1, [])
    predict(first, model, named("a"))
    assert ok(feed(second, {"id": "a", "label": "YES"}, model=model))["n_predictions"] == 4
    assert [one["true_label"] for one in listed(first, model=model)] == ["yes"] * 4


def test_feedback_is_corrected_and_taken_back_from_json_or_a_table(http):
    model, other = upload_source(http)["name"], upload_source(http)["name"]
    a, _ = predict(http, model, named("a", "b"))
    predict(http, other, named("a"))
    found = ok(http.post(f"/feedback?model={model}", content="id,label\na,no\nb,no\nghost,no\n"))
    assert (found["n_matched"], found["unmatched"]) == (2, ["ghost"])
    ok(http.post("/feedback", content=f"prediction_id,label\n{a['prediction_id']},yes\n"))
    wrong = feed(http, {"id": "b", "label": "yes"}, {"id": "a", "label": "maybe"}, model=model)
    refused(wrong, 422, "unknown_label", "maybe")
    assert [one["true_label"] for one in listed(http, model=model)] == ["no", "yes"]
    ok(feed(http, {"prediction_id": a["prediction_id"], "label": None}))
    assert [one["id"] for one in listed(http, model=model, labelled=False)] == ["a"]
    assert listed(http, model=other, labelled=True) == []
    refused(feed(http, {"id": "a", "label": "no"}), 422, "invalid_field", "model")


def serve_a_day(http, database, model, days_ago, n_wrong):
    """Answer 100 distinct bags, label them, and date them back."""
    names = [f"{days_ago}-{n}" for n in range(100)]
    answers = predict(http, model, named(*names))
    truths = ["no"] * n_wrong + ["yes"] * (100 - n_wrong)
    pairs = zip(answers, truths, strict=True)
    ok(feed(http, *({"prediction_id": one["prediction_id"], "label": y} for one, y in pairs)))
    own = sa.update(Prediction).where(Prediction.name == model, Prediction.bag_id.in_(names))
    database.execute(own.values(created_at=time.time() - 86_400 * days_ago))


def test_performance_by_period_finds_a_decline(two_servers):
    http, database = two_servers[0].http, two_servers[0].database()
    model = upload_source(http)["name"]
    path = f"/models/{model}/performance"
    assert ok(http.get(path))["periods"] == []
    for days_ago in (3, 2):
        serve_a_day(http, database, model, days_ago, n_wrong=10)
    assert ok(http.get(path))["declining"] is False
    serve_a_day(http, database, model, 1, n_wrong=40)
    predict(http, model, [YES, NO, NO, NO])
    found = ok(http.get(path))
    first, before, fallen, today = found["periods"]
    assert (first["accuracy"], fallen["accuracy"], today["accuracy"]) == (0.9, 0.6, None)
    assert (first["low"], first["high"]) == pytest.approx((0.826, 0.945), abs=0.001)
    assert first["start"].endswith("T00:00:00Z")
    assert (today["n_predictions"], today["class_shares"]) == (4, {"no": 0.75, "yes": 0.25})
    assert found["declining"] is True
    # A day's labels share one time, so the fall may be placed among the last of the day before.
    assert found["decline"]["since"][:10] in (before["start"][:10], fallen["start"][:10])
    weeks = ok(http.get(path, params={"period": "week"}))["periods"]
    assert sum(week["n_predictions"] for week in weeks) == 304


def test_a_bag_sent_again_and_again_is_one_piece_of_evidence(sqlite_server):
    http = sqlite_server.http
    model = upload_source(http)["name"]
    predict(http, model, named(*["same"] * 50))
    ok(feed(http, {"id": "same", "label": "yes"}, model=model))
    (period,) = ok(http.get(f"/models/{model}/performance"))["periods"]
    assert period["n_labelled"] == 50
    assert period["low"] < 0.3


def test_a_large_reply_is_recorded_whole(sqlite_server):
    http, count = sqlite_server.http, records.BATCH_ROWS + 10
    model = upload_source(http)["name"]
    assert len({one["prediction_id"] for one in predict(http, model, [YES] * count)}) == count
    assert ok(http.get(f"/models/{model}/performance"))["n_predictions"] == count
    assert f'bagshift_predictions_total{{model="{model}:1"}} {count}' in http.get("/metrics").text


def test_the_settings_record_by_default_and_expire(sqlite_cluster):
    settings = {"record_predictions": "true", "record_retention_days": 1}
    server = sqlite_cluster.serve("--job-workers", "0", **settings)
    http, model = server.http, upload_source(server.http)["name"]
    tensor = {"name": "instances", "shape": [2, 3], "datatype": "FP32", "data": YES + NO}
    outputs = ok(http.post(f"/v2/models/{model}/infer", json={"inputs": [tensor]}))["outputs"]
    old, new = next(one["data"] for one in outputs if one["name"] == "prediction_id")
    ok(http.post("/predict", json={"model": model, "bags": [YES], "record": False}))
    assert [one["prediction_id"] for one in listed(http)] == [new, old]
    database = sqlite_cluster.database()
    database.execute(sa.update(Prediction).filter_by(id=old).values(created_at=time.time() - 9e4))
    eventually(lambda: [one["prediction_id"] for one in listed(http)] == [new])
    ok(http.post("/predict", json={"model": model, "bags": [YES]}))
    server.stop()
    with database.read() as session:
        assert session.scalar(sa.select(sa.func.count(Prediction.id))) == 2


def test_a_fault_in_feedback_names_its_entry(sqlite_server):
    labels = [{"prediction_id": "a", "label": "no"}, {"prediction_id": "b", "lable": "no"}]
    response = sqlite_server.http.post("/feedback", json={"labels": labels})
    refused(response, 422, "unknown_field", "labels.1.lable: unknown", "labels.1.label: required")


def test_feedback_warns_of_an_id_that_named_different_bags(sqlite_server):
    http = sqlite_server.http
    model = upload_source(http)["ref"]
    bags = [
        {"id": id_, "instances": [[x, 0, 0]]} for id_, x in zip("aabb", (1, 1, 1, 5), strict=True)
    ]
    ok(http.post("/predict", json={"model": model, "bags": bags, "record": True}))
    labels = [{"id": id_, "label": "no"} for id_ in "ab"]
    (warning,) = ok(http.post("/feedback", json={"model": model, "labels": labels}))["warnings"]
    assert "under the id 'b'," in warning
