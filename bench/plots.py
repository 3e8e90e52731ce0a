"""The two pictures in the docs."""

from pathlib import Path

from bench.figures import Figure

_SYSTEMS = ("FTS5", "mem0", "Ebbtide, keyword only", "Ebbtide")
_PLOTS = {
    "quality": [
        (f"{name}: evidence recall@10 (higher is better)", {system: f"{name}: {system}" for system in _SYSTEMS})
        for name in ("LoCoMo", "BEAM")
    ],
    "speed": [
        (
            "One query, ms (lower is better)",
            {
                "FTS5": "FTS5 query",
                "FTS5, no stop words": "FTS5 query, stop words dropped",
                "LanceDB, hybrid": "LanceDB hybrid query",
                "Chroma, vectors only": "Chroma query, vectors only",
                "Ebbtide": "Hybrid recall",
            },
        ),
        (
            "One durable save, ms (lower is better)",
            {
                "Chroma": "Chroma add of one",
                "mem0": "mem0 add, in a small store",
                "Ebbtide": "Durable remember",
                "Bare LMDB commit": "Bare LMDB commit",
            },
        ),
    ],
}


def draw(figures: list[Figure], folder: Path) -> None:
    from matplotlib.figure import Figure as Canvas

    values = {figure.name: figure.value for figure in figures}
    for name, panels in _PLOTS.items():
        bars = [{label: values[key] for label, key in panel.items() if key in values} for _, panel in panels]
        if not all(bars):
            continue
        canvas = Canvas(figsize=(10, 2.4), layout="constrained")
        for axes, (title, _), shown in zip(canvas.subplots(1, 2), panels, bars, strict=True):
            colours = ["#14708a" if label.startswith("Ebbtide") else "#b4bcc2" for label in shown]
            axes.bar_label(axes.barh(list(shown), list(shown.values()), color=colours), fmt="%.3g", padding=3)
            axes.set_title(title, fontsize=10, loc="left")
            axes.spines[["top", "right"]].set_visible(False)
            axes.margins(x=0.15)
        canvas.savefig(folder / f"{name}.png", dpi=110)
