"""The guide's commands run as they stand, on a small site of slides."""

import os
import subprocess
import sys

import numpy as np

from tests.app.harness import make_bags, ok
from tests.docs.test_documentation import blocks

# The guide's `jq`, which a new machine lacks, does no more than this.
PRELUDE = f"""set -euo pipefail
bagshift() {{ "{sys.executable}" -P -m app "$@"; }}
jq() {{ "{sys.executable}" -c "import json, sys; print(json.load(sys.stdin)['id'])"; }}
"""


def write_site(folder, name, count, seed, tables):
    (folder / name).mkdir()
    rows = []
    for bag in make_bags(count, ("normal", "tumour"), seed=seed):
        np.save(folder / name / f"{name}-{bag['id']}.npy", np.array(bag["instances"]) + seed / 2)
        rows.append(f"{name}-{bag['id']},{bag['label']}\n")
    for table, n_rows in tables.items():
        (folder / table).write_text("".join(["id,label\n", *rows[:n_rows]]))


def test_from_files_to_a_served_model(sqlite_cluster, tmp_path):
    server = sqlite_cluster.serve()
    write_site(tmp_path, "site-a", 40, 0, {"site-a.csv": 40})
    write_site(tmp_path, "site-b", 80, 1, {"round-1.csv": 20})
    write_site(tmp_path, "today", 10, 1, {"diagnoses.csv": 10})
    script = PRELUDE + "".join(blocks("docs/guide.md", "sh"))
    environment = os.environ | {"BAGSHIFT_URL": server.url}
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment, check=True)
    served = ok(server.http.get("/models/tumour-b:production/performance"))
    assert (served["model"], served["n_labelled"]) == ("tumour-b:3", 10)
    assert served["periods"][-1]["accuracy"] >= 0.9
