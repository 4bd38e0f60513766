"""Run the study, or what is missing of it, and report it.

python -m benchmarks.calibration results.jsonl [--figure docs/calibration.png]
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.calibration import report
from benchmarks.calibration.measure import METHODS, calibrate, detections
from benchmarks.calibration.scenes import DESIGN_SHAPES, SHAPES, Cell, cells

RUNS = 1000


def study(cell):
    """The rivals run on the design shapes. A norm's cell also tests Bayes factors."""
    names = METHODS if cell.shape in DESIGN_SHAPES else ["pooled"]
    row = {"cell": asdict(cell), "fits": {n: calibrate(cell, METHODS[n], RUNS) for n in names}}
    if cell.parameter == "norm" or (
        cell.parameter == "line on line" and cell.shape in DESIGN_SHAPES
    ):
        row["detections"] = detections(cell, METHODS["pooled"], RUNS)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="one line for each finished cell")
    parser.add_argument("--figure", type=Path)
    options = parser.parse_args()
    with options.results.open("a+") as file:
        file.seek(0)
        rows = [json.loads(line) for line in file]
        done = {Cell(**row["cell"]) for row in rows}
        with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
            for row in pool.map(study, [cell for cell in cells(SHAPES) if cell not in done]):
                print(json.dumps(row), file=file, flush=True)
                rows.append(row)
    report.summarise(rows)
    if options.figure:
        report.draw(rows, options.figure)


if __name__ == "__main__":
    main()
