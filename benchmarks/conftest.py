"""Times our code beside a peer's, on one thread, and prints the ratios with their targets."""

import timeit
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import bayes_fast as bf

ROWS = []


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the folder ../shared is absent")
    return folder


def best_times(*calls):
    """Return the best seconds a call of each (function, *arguments), timed in turns."""
    timers = [timeit.Timer("f(*a)", globals={"f": f, "a": tuple(a)}) for f, *a in calls]
    loops = [max(1, int(0.003 / min(timer.repeat(3, 1)))) for timer in timers]
    rounds = [[t.timeit(n) / n for t, n in zip(timers, loops, strict=True)] for _ in range(9)]
    return [min(times) for times in zip(*rounds, strict=True)]


@pytest.fixture
def race(benchmark, request):
    """Benchmark the call `ours`, which does `points` evaluations, against the call `peer`."""

    def run(ours, peer, target=None, points=1, peer_points=1):
        benchmark(*ours)
        our_time, peer_time = best_times(ours, peer)
        our_time, peer_time = our_time / points, peer_time / peer_points
        benchmark.extra_info.update(seconds=our_time, peer_seconds=peer_time, target=target)
        ROWS.append((request.node.name.removeprefix("test_"), our_time, peer_time, target))

    return run


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section(f"beside the peers ({bf.instruction_set()})")
    terminalreporter.line(f"{'job':<52}{'ours, us':>10}{'peer, us':>10}{'ratio':>8}{'target':>8}")
    for name, ours, peer, target in ROWS:
        verdict = "" if target is None else f"{target:>8g}" + " SHORT" * (peer / ours < target)
        terminalreporter.line(
            f"{name:<52}{ours * 1e6:>10.2f}{peer * 1e6:>10.2f}{peer / ours:>8.2f}{verdict}"
        )
