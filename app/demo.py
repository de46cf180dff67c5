"""`bagshift demo`: the whole job, over HTTP, on a service that is gone afterwards."""

from rich.console import Console
from rich.table import Table

from app.throwaway import throwaway_service
from bagshift import Client


def run_demo() -> None:
    console = Console(highlight=False, markup=False)
    console.print(
        "Real handwritten digits, each a bag of 16 patches. The new site is simulated: its scanner "
        "feeds the page askew and lights it unevenly.\n"
    )
    console.print("Starting the service (the very first start compiles its kernels)…")
    with throwaway_service() as service:
        api = Client(service.url, on_warning=lambda text: console.print(f"warning: {text}"))
        source, target = api.demo_dataset("source"), api.demo_dataset("target")
        test = api.demo_dataset("test")
        console.print(f"Training a source model on {source['n_bags']} bags from the first site…")
        trained = api.train(source, name="digits")
        n_labels = target["n_bags"] - target["n_unlabelled"]
        console.print(
            f"Adapting it with {n_labels} labelled and {target['n_unlabelled']} unlabelled bags "
            "from the new site…\n"
        )
        adapted = api.adapt(target, source=trained, name="digits")
        table = Table("", "model", f"accuracy on {test['n_bags']} other bags of the new site")
        for moment, job in (("before", trained), ("after", adapted)):
            result = api.evaluate(job, test)
            table.add_row(moment, job["model"], f"{result['accuracy']:.3f}")
    console.print(table)
    report = adapted["report"]
    console.print(f"\nThe job's own verdict, from its {n_labels} labels: {report['verdict']}.")
    console.print(report["advice"])
    console.print("\nNext: run `bagshift serve`, and open http://127.0.0.1:8000 for the console.")
