"""Uploading, promoting, rolling back and taking away models."""

import json

from playwright.sync_api import expect

from tests.app.console.tab import SOURCE, table_of
from tests.app.harness import make_bags, ok, unique, upload_source


def versions_of(http, count, production=None):
    name = unique()
    for _ in range(count):
        upload_source(http, name=name)
    if production:
        promote(http, name, production)
    return name


def promote(http, name, version):
    ok(http.put(f"/models/{name}/aliases/production", json={"version": version}))


def test_a_model_file_keeps_its_number_and_a_name_inside_it_comes_first(tab):
    name = unique()
    tab.visit("models")
    tab.press("Upload a model")
    for stem in ("resnet-18", "resnet-50"):
        tab.drop("Model file", f"{stem}.json", json.dumps(SOURCE).encode())
        expect(tab.field("Name")).to_have_value(stem)
    tab.drop("Model file", "model.json", json.dumps(SOURCE | {"name": name}).encode())
    expect(tab.field("Name")).to_have_value(name)
    tab.press("Upload")
    expect(tab.role("heading", name)).to_be_visible()


def test_the_version_in_service_is_listed_chosen_and_followed(tab, http):
    name = versions_of(http, 3, production=1)
    tab.visit(f"models?search={name}")
    expect(tab.column("Models", 2)).to_have_text(["productionv1"])
    tab.visit("predict")
    tab.field("Model").select_option(name)
    tab.drop("File of bags", "new.csv", table_of(make_bags(4)))
    tab.see(f"By {name}:1")
    promote(http, name, 2)
    tab.press("Predict")
    tab.see(f"By {name}:2")
    expect(tab.field("Model version").locator(":checked")).to_have_text("production (v2)")


def test_a_promotion_that_warns_asks_first_and_rolls_back_to_what_served(tab, http):
    name = versions_of(http, 2, production=1)
    upload_source(http, name=name, classes=["benign", "tumour"])
    tab.visit(f"models/{name}")
    tab.press("Promote")
    tab.see("The classes differ")
    assert ok(http.get(f"/models/{name}:production"))["version"] == 1
    tab.field("Reason").fill("new classes")
    tab.press("Promote anyway")
    expect(tab.column("Aliases", 2)).to_have_text(["v3"])

    tab.page.reload()
    tab.follow("History")
    tab.press("Roll back production")
    tab.see("will get v1 at once, instead of v3")
    tab.press("Roll back anyway")
    expect(tab.column("History", 1)).to_contain_text(
        ["Rolled production back from v3 to v1", "instead of v1new classes", "Made v3"]
    )
    expect(tab.role("button", "Roll back production")).to_be_focused()
    tab.forgive(409)
    tab.press("Roll back production")
    tab.see("no earlier version")
    expect(tab.role("button", "Roll back")).to_be_disabled()


def test_a_linked_version_is_in_view_and_the_focus_outlives_its_deletion(tab, http):
    name = versions_of(http, 14)
    tab.visit(f"models/{name}?version=2")
    expect(tab.role("table", "Versions").locator("[aria-current] a")).to_have_text("v2")
    tab.press("Delete")
    tab.press("Delete")
    tab.see("13 versions")
    expect(tab.role("heading", name)).to_be_focused()


def test_a_version_is_exported_with_its_card(tab, http):
    ref = upload_source(http)["ref"]
    tab.visit(f"models/{ref.partition(':')[0]}")
    assert tab.download("Export") == http.get(f"/models/{ref}/export").content
    assert tab.download("Export as ONNX") == http.get(f"/models/{ref}/export?format=onnx").content
    tab.follow("Model card")
    card = http.get(f"/models/{ref}/card")
    expect(tab.page.locator("pre")).to_have_text(card.text)
    assert tab.download("Download") == card.content
