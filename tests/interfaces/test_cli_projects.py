"""With --project, the command line sees what a coding agent sees in the same folder."""

from support.agents import home, repository  # noqa: F401
from support.cli import data, found, run, save


def test_project_saves_to_the_repository_and_reads_it_with_the_personal_scope(tmp_path, monkeypatch):
    monkeypatch.setenv("EBBTIDE_EMBEDDER", "none")
    monkeypatch.chdir(repository(tmp_path / "shop", "git@example.org:acme/shop.git"))
    saved = save("The shop builds with make", "--project")
    save("I like quiet builds")
    save("The team builds at night", "--scope", "team")
    assert data("show", saved)["scope"] == "project:example.org/acme/shop"

    both = {"The shop builds with make", "I like quiet builds"}
    assert set(found("recall", "builds", "--project")) == set(found("list", "--project")) == both
    assert set(found("list", "--project", "--scope", "team")) == {*both, "The team builds at night"}
    assert "make" in run("brief", "--project").stdout and "make" not in run("brief").stdout
    assert "--scope" in run("remember", "Where to?", "--project", "--scope", "team", expect=2).stderr

    monkeypatch.chdir(repository(tmp_path / "other"))
    assert found("list", "--project") == ["I like quiet builds"]
