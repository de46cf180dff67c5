"""`bagshift demo`: the whole job, over HTTP, on a service that is gone afterwards."""

from rich.console import Console
from rich.table import Table

from app.client import Client
from app.throwaway import throwaway_service


def run_demo() -> None:
    console = Console(highlight=False, markup=False)
    console.print(
        "Real handwritten digits, each a bag of 16 patches. The new site is simulated: its scanner "
        "feeds the page askew and lights it unevenly.\n"
    )
    console.print("Starting the service (the very first start compiles its kernels)…")
    with throwaway_service() as service:
        client = Client(service.url)
        source, target, test = (
            client.post_file("/datasets", client.request("GET", f"/demo/{part}.npz").content)
            for part in ("source", "target", "test")
        )
        console.print(f"Training a source model on {source['n_bags']} bags from the first site…")
        trained = client.run_job("/train", name="digits", dataset=source["id"])
        n_labels = target["n_bags"] - target["n_unlabelled"]
        console.print(
            f"Adapting it with {n_labels} labelled and {target['n_unlabelled']} unlabelled bags "
            "from the new site…\n"
        )
        adapted = client.run_job(
            "/adapt", source=trained["model"], name="digits", dataset=target["id"]
        )
        table = Table("", "model", f"accuracy on {test['n_bags']} other bags of the new site")
        for moment, job in (("before", trained), ("after", adapted)):
            result = client.post("/evaluate", model=job["model"], dataset=test["id"])
            table.add_row(moment, job["model"], f"{result['accuracy']:.3f}")
    console.print(table)
    report = adapted["report"]
    console.print(f"\nThe job's own verdict, from its {n_labels} labels: {report['verdict']}.")
    console.print(report["advice"])
    console.print("\nNext: run `bagshift serve`, and open http://127.0.0.1:8000 for the console.")
