from tests.docs.test_documentation import blocks


def test_the_pytorch_example_of_the_guide(sqlite_server, monkeypatch, capsys):
    monkeypatch.setenv("BAGSHIFT_URL", sqlite_server.url)
    first, _, network = blocks("docs/guide.md", "python")
    exec(f"{first}\n{network}", {})
    assert float(capsys.readouterr().out.split()[-1]) > 0.9
