"""The study's tables and figure."""

import numpy as np

from benchmarks.calibration.measure import METHODS, is_calibrated
from benchmarks.calibration.scenes import DESIGN_SHAPES, Cell

MOST_WIDTH = 1.05


def _fits(rows, method, design=True):
    pairs = [(Cell(**row["cell"]), row["fits"].get(method)) for row in rows]
    return [(cell, fit) for cell, fit in pairs if (cell.shape in DESIGN_SHAPES) == design]


def _width_ratio(row):
    """Our intervals' width over that of the narrowest calibrated rival, or None without one."""
    fits = row["fits"]
    widths = [f["width"] for name, f in fits.items() if name != "pooled" and is_calibrated(f)]
    return fits["pooled"]["width"] / min(widths) if widths else None


def summarise(rows):
    print("method, shapes, alpha: calibrated cells; worst bias; range of coverage")
    for method, design in [("pooled", False), *((method, True) for method in METHODS)]:
        for small in (True, False):
            fits = [(c, f) for c, f in _fits(rows, method, design) if (c.alpha <= 1) == small]
            coverage = [fit["coverage"] for _, fit in fits]
            print(
                f"  {method}, {'design' if design else 'check'}, {'<= 1' if small else '3'}: "
                f"{sum(is_calibrated(fit) for _, fit in fits)} of {len(fits)}; "
                f"{max(abs(fit['bias']) for _, fit in fits):.2f}; "
                f"{min(coverage):.1%} to {max(coverage):.1%}"
            )
    print("cells where pooled misses the aim, or above alpha = 1 the floor")
    for cell, fit in _fits(rows, "pooled") + _fits(rows, "pooled", design=False):
        if not is_calibrated(fit, floor=cell.alpha > 1):
            print(f"  {cell}: {fit['bias']:+.2f}, {fit['coverage']:.1%}")

    ratios = [(Cell(**row["cell"]), ratio) for row in rows if (ratio := _width_ratio(row))]
    wide = [(cell, ratio) for cell, ratio in ratios if ratio > MOST_WIDTH]
    print(f"{len(wide)} of {len(ratios)} cells are over {MOST_WIDTH} times the best rival's width")
    for cell, ratio in wide:
        print(f"  {cell}: {ratio:.3f}")

    rates = [(Cell(**row["cell"]), row["detections"]) for row in rows if "detections" in row]
    print(
        f"Bayes factor over 10, in {len(rates)} cells: at most "
        f"{max(rate['false'] for _, rate in rates):.1%} without the source, at least "
        f"{min(rate['true'] for _, rate in rates):.1%} with it"
    )
    for cell, rate in rates:
        if rate["false"] > 0.02 or rate["true"] < 0.85:
            print(f"  {cell}: {rate['false']:.1%}, {rate['true']:.1%}")


def draw(rows, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3), layout="constrained")
    panels = figure.subplots(1, len(METHODS), sharex=True, sharey=True)
    for panel, method in zip(panels, METHODS, strict=True):
        fits = _fits(rows, method)
        panel.fill_between([-0.25, 0.25], 86, 94, color="0.85")
        for small, colour, label in [
            (False, "#d95f02", "alpha = 3"),
            (True, "#1f78b4", "alpha ≤ 1"),
        ]:
            chosen = [fit for cell, fit in fits if (cell.alpha <= 1) == small]
            bias = np.clip([fit["bias"] for fit in chosen], -1.45, 1.45)
            coverage = np.maximum([100 * fit["coverage"] for fit in chosen], 51)
            panel.scatter(bias, coverage, s=5, color=colour, alpha=0.6, linewidths=0, label=label)
        share = np.mean([is_calibrated(fit) for _, fit in fits])
        panel.set(xlim=(-1.5, 1.5), ylim=(50, 100), xlabel="bias (sigma)")
        panel.set_title(f"{method}: {share:.1%} calibrated", fontsize=10)
    panels[0].set_ylabel("coverage of 90% intervals (%)")
    panels[0].legend(loc="lower center", markerscale=3, frameon=False)
    figure.savefig(path, dpi=110)
