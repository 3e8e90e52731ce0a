"""Runs the benchmarks, prints a Markdown table, and writes JSON and plots."""

import json
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import click

from bench import (
    applications,
    changes,
    datasets,
    growth,
    hooks,
    masking,
    merges,
    messaging,
    peers,
    plots,
    quality,
    reading,
    replies,
    scale,
    sharing,
    speed,
    team,
)
from bench.corpus import Cached, corpus, pieces
from bench.figures import Figure
from ebbtide.adapters.models.multilingual import Multilingual

_WITHOUT_DIALOGUES = ("changes", "reading", "hooks", "messaging", "team", "sharing", "growth")
SUITES = ("quality", "merges", "replies", "speed", "applications", "scale", *_WITHOUT_DIALOGUES)

_EXISTING = click.Path(exists=True, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--locomo", type=_EXISTING, help="LoCoMo's locomo10.json.")
@click.option("--beam", type=_EXISTING, help="BEAM's folder chats/100K.")
@click.option("--paws", type=_EXISTING, help="PAWS-Wiki's dev.tsv.")
@click.option("--longmemeval", type=_EXISTING, help="LongMemEval's evidence turns, in the format of changes.json.")
@click.option("--xquad", type=_EXISTING, help="XQuAD, a store for each language, in that format.")
@click.option("--docs", type=_EXISTING, help="Sections of documentation with questions, in that format.")
@click.option("--passages", type=_EXISTING, help="A long file, with the passages that answer each question.")
@click.option("--size", default=100_000, show_default=True, help="Memories for speed, and in scale's smaller store.")
@click.option("--times", default=10, show_default=True, help="How many times that scale's larger store holds.")
@click.option("--quick", is_flag=True, help="Leave consolidation, the slowest part, out of scale.")
@click.option("--seed", default=1, show_default=True)
@click.option("--out", type=_FOLDER, default="bench-results", show_default=True, help="For results and cached vectors.")
def main(
    suites: tuple[str, ...],
    locomo: Path | None,
    beam: Path | None,
    paws: Path | None,
    longmemeval: Path | None,
    xquad: Path | None,
    docs: Path | None,
    passages: Path | None,
    size: int,
    times: int,
    quick: bool,
    seed: int,
    out: Path,
) -> None:
    """Run the named suites, or all. Peers that are not installed are left out, and MongoDB's parts without mongod."""
    if locomo is None and (needing := [suite for suite in suites or SUITES if suite not in _WITHOUT_DIALOGUES]):
        raise click.UsageError(f"--locomo is needed for {', '.join(needing)}")
    out.mkdir(parents=True, exist_ok=True)
    sets = {"LoCoMo": list(datasets.locomo(locomo))} if locomo else {}
    sets |= {"BEAM": list(datasets.beam(beam))} if beam else {}
    dialogues, model = [talk for each in sets.values() for talk in each], Cached(out / "cache")

    def figures_of(suite: str, scratch: Path) -> Iterator[Figure]:
        if suite == "quality":
            texted = list(map(datasets.as_messages, sets["LoCoMo"]))
            for name, each in (sets | {"LoCoMo texted": texted}).items():
                yield from quality.run(name, each, model, scratch)
        elif suite == "changes":
            for name, path in (("changes", Path(__file__).with_name("changes.json")), ("LongMemEval", longmemeval)):
                yield from changes.run(name, changes.read(path), model, scratch) if path else ()
        elif suite == "merges":
            yield from merges.paws(datasets.paws(paws), model, scratch) if paws else ()
            for name, each in sets.items():
                yield from merges.dialogues(name, each, model, scratch)
        elif suite == "reading":
            if xquad:
                multilingual = Cached(out / "cache-multilingual", Multilingual())
                yield from reading.xquad(changes.read(xquad), "default", model, scratch)
                yield from reading.xquad(changes.read(xquad), "multilingual", multilingual, scratch)
                multilingual.save()
            yield from reading.docs(changes.read(docs), model, scratch) if docs else ()
            yield from reading.passages(changes.read(passages), model, scratch) if passages else ()
        elif suite == "hooks":
            yield from chain(hooks.run(scratch), masking.run())
        elif suite == "replies":
            yield from replies.run(sets, model, scratch)
        elif suite == "applications":
            yield from applications.run(corpus(dialogues, size, model, seed), scratch)
        elif suite == "speed":
            yield from speed.run(corpus(dialogues, size + speed.SPARE, model, seed), scratch)
        elif suite == "messaging":
            yield from messaging.run(scratch)
        elif suite == "team":
            found = team.run(size // 5, shutil.which("mongod"), scratch)
            yield from (Figure(name.replace("_", " ").capitalize(), value) for name, value in found.items())
        elif suite == "sharing":
            yield from sharing.run(mongod, scratch) if (mongod := shutil.which("mongod")) else ()
        elif suite == "scale":
            yield from scale.run(
                lambda count: pieces(dialogues, count, model, seed), size, times, scratch, consolidate=not quick
            )
        elif suite == "growth":
            yield from growth.run(scratch)

    machine = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    for suite in suites or SUITES:
        click.echo(f"\n## {suite}\n\n| Measure | Figure | Target |\n|---|---|---|")
        figures = []
        # Under the output folder and not the system's temporary one, which may be memory and never sync.
        with tempfile.TemporaryDirectory(dir=out) as scratch:
            for figure in figures_of(suite, Path(scratch).absolute()):
                click.echo(figure.row())
                figures.append(figure)
        model.save()
        result = {"machine": machine, "seed": seed, "size": size, "figures": [each._asdict() for each in figures]}
        (out / f"{suite}.json").write_text(json.dumps(result, indent=1))
        if peers.installed("matplotlib"):
            plots.draw(figures, out)


if __name__ == "__main__":
    main()
