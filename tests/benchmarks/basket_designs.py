"""Times designs of baskets: each simulated trial against bhmbasket where it is installed, and some whole designs.

    python tests/benchmarks/basket_designs.py        RSCRIPT names the Rscript that has bhmbasket

Both sides simulate ten baskets of unlike sizes, so that hardly any outcome repeats. The time here is the processor time
of the whole design, with its tables and its comparator. The peer runs only a few trials, since each takes it seconds.
"""

import gc
import resource
import time

from against_rbest import theirs
from baskets import SARCOMA

import borrowspec

PEER_TRIALS = 4
ALONE = {"weight": 0.5, "logit_normal": {"mean": -1.734, "precision": 0.128}}


def exnex(sizes, **more):
    """Every other basket is active."""
    return {
        "borrowspec": 1,
        "parameter": {"name": "p", "benefit": "higher", "null_value": 0.1},
        "constants": {"size": sizes[0]},
        "groups": {f"g{i}": {"size": size} if size != sizes[0] else {} for i, size in enumerate(sizes)},
        "hyperparameters": {
            "mu": {"normal": {"mean": -1.735, "precision": 0.146}},
            "tau": {"half_normal": {"scale": 1}},
        },
        "likelihood": {"binomial": {"n": "size"}},
        "prior": {
            "components": {"together": {"weight": 0.5, "logit_normal": {"mean": "mu", "sd": "tau"}}, "alone": ALONE}
        },
        "success": ["P(p > 0.1) > 0.9"],
        "design": {"truth": {f"g{i}": (0.1, 0.3)[i % 2] for i in range(len(sizes))}},
        **more,
    }


def timed(spec):
    """The seconds, and the number of trials if they are simulated."""
    gc.collect()
    start = time.process_time()
    trials = borrowspec.load(spec).protocol_design_results.main.trials
    return time.process_time() - start, trials


def main():
    seconds, trials = timed(exnex([size for _, size in SARCOMA]))
    cells = [f"{1e6 * seconds / trials:.0f} µs, over {trials:,}", "not installed", ""]
    if peer := theirs(str(PEER_TRIALS), "basket_designs.R", 1):
        each = peer[1] / PEER_TRIALS
        cells[1:] = f"{each:.2f} s ({peer[0]}), over {PEER_TRIALS}", f"{each * trials / seconds:,.0f}"
    print("| borrowspec, for each trial | bhmbasket | Ratio |\n| --: | --: | --: |")
    print("|", " | ".join(cells), "|\n", flush=True)

    look = {"size": 10, "futility": ["P(p > 0.2) < 0.1"]}
    designs = {
        "4 baskets of 20": exnex([20] * 4),
        "4 baskets of 20, with a look": exnex([20] * 4, looks=[look]),
        "6 baskets of 13": exnex([13] * 6),
        "8 baskets of 20": exnex([20] * 8),
        "12 baskets of 24, with a look": exnex([24] * 12, looks=[look]),
    }
    print("| Design, at one truth | Trials | Time | Memory so far |\n| --- | --: | --: | --: |")
    for name, spec in designs.items():
        seconds, trials = timed(spec)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"| {name} | {f'{trials:,}' if trials else 'summed'} | {seconds:.1f} s | {megabytes:.0f} MB |", flush=True
        )


if __name__ == "__main__":
    main()
