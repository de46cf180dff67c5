"""A model's history, promotion and rollback, and its card."""

from markdown_it import MarkdownIt

from tests.app.harness import make_bags, ok, refused, run_job, upload_source


def versions(http, count):
    name = upload_source(http)["name"]
    for _ in range(count - 1):
        upload_source(http, name=name)
    return name, f"/models/{name}/aliases/production"


def test_rollback_goes_to_what_served_before_whoever_asks(two_servers):
    first, second = (server.http for server in two_servers)
    name, alias = versions(first, 4)
    for version in (1, 3, 3, 4):
        ok(first.put(alias, json={"version": version, "reason": f"try {version}\0"}))
    assert ok(second.post(f"{alias}/rollback", json={"dry_run": True}))["version"] == 3
    back = ok(second.post(f"{alias}/rollback", json={"reason": "alarms"}))
    assert (back["version"], back["previous_version"]) == (3, 4)
    assert ok(second.post(f"{alias}/rollback"))["version"] == 1
    refused(second.post(f"{alias}/rollback"), 409, "no_earlier_version")
    ok(first.put(alias, json={"version": 2}))
    ok(first.delete(f"/models/{name}:1"), 204)
    refused(second.post(f"{alias}/rollback"), 409, "no_earlier_version", "deleted")
    ok(first.delete(alias), 204)
    events = ok(second.get(f"/models/{name}/history"))["items"][::-1]
    assert [(e["action"], e["version"], e["previous_version"], e["reason"]) for e in events] == [
        *[("created", version, None, None) for version in (1, 2, 3, 4)],
        ("promoted", 1, None, "try 1\0"),
        ("promoted", 3, 1, "try 3\0"),
        ("promoted", 4, 3, "try 4\0"),
        ("rolled_back", 3, 4, "alarms"),
        ("rolled_back", 1, 3, None),
        ("promoted", 2, 1, None),
        ("deleted", 1, None, None),
        ("alias_deleted", None, 2, None),
    ]
    refused(first.get("/models/ghost/history"), 404, "not_found")


def test_promoting_warns_of_an_untested_scorer_also_after_calibrating(sqlite_server):
    http, pool = sqlite_server.http, [bag | {"label": None} for bag in make_bags(60)]
    blind = run_job(http, "/adapt", source=upload_source(http)["ref"], bags=pool)
    ask = {"source": blind["model"], "name": blind["name"], "method": "calibrate"}
    run_job(http, "/adapt", **ask, bags=make_bags(seed=1))
    for version in (1, 2):
        moved = ok(http.put(f"/models/{blind['name']}/aliases/live", json={"version": version}))
        assert "unverified" in moved["warnings"][0]


def test_promoting_warns_of_other_classes_and_another_width(sqlite_server):
    http = sqlite_server.http
    name, alias = versions(http, 1)
    upload_source(http, name=name, classes=["a", "b"], dictionary=[[1, 0], [0, 1]])
    assert ok(http.put(alias, json={"version": 1}))["warnings"] == []
    classes, width = ok(http.put(alias, json={"version": 2, "dry_run": True}))["warnings"]
    assert "classes differ" in classes
    assert "number of features" in width
    assert ok(http.get(f"/models/{name}:production"))["version"] == 1


def test_the_history_names_a_key_and_never_shows_it(sqlite_cluster):
    keys = {"api_keys": "first-secret,second-secret", "key_names": "release-bot"}
    http = sqlite_cluster.serve(**keys).http
    http.headers["authorization"] = "Bearer first-secret"
    name = run_job(http, "/train", bags=make_bags(12), method="svm")["name"]
    http.headers["authorization"] = "Bearer second-secret"
    ok(http.post(f"/models?name={name}", content=http.get(f"/models/{name}/export").content), 201)
    history = http.get(f"/models/{name}/history")
    fingerprint = ok(http.get("/access"))["actor"]
    assert [event["actor"] for event in ok(history)["items"]] == [fingerprint, "release-bot"]
    assert "secret" not in history.text + http.get(f"/models/{name}/card").text


def test_the_card_gathers_the_facts_and_keeps_text_as_text(sqlite_server):
    http, text = sqlite_server.http, "<b>x</b> [a](b) ![c](d) | *e* `f`\n# g"
    source = upload_source(http, classes=["no", text])["ref"]
    bags = make_bags(labels=("no", text))
    params = {"min_recall": 0.8, "positive_label": "no"}
    job = run_job(http, "/adapt", source=source, bags=bags, params=params, description=text)
    ok(http.put(f"/models/{job['name']}/aliases/prod", json={"version": 1, "reason": text}))
    card = http.get(f"/models/{job['model']}/card")
    assert card.headers["content-type"].startswith("text/markdown")
    page = MarkdownIt().enable("table").render(card.text)
    assert not any(tag in page for tag in ("<b>", "<a ", "<img", "<em>", "<code>"))
    assert page.count("<h1>") == 1
    assert page.count("&lt;b&gt;x&lt;/b&gt; [a](b) ![c](d) | *e* `f` # g") >= 4
    accuracy = f"{job['report']['estimates']['adapted']['accuracy']:.3g}"
    for fact in (source, "bags: 24", "method: auto", f"<td>{accuracy}</td>", "0.8", "promoted"):
        assert fact in page
