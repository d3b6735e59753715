"""Whale optimisation, the Parzen estimator and random search on standard functions, at equal
budgets.

python -m benchmarks.searches
"""

import numpy as np

from napari_skinseg.methods.search import SEARCHES, minimise

FUNCTIONS = {
    "sphere": (10, lambda x: np.sum(x**2)),
    "Rastrigin": (10, lambda x: np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x))),
    "Ackley": (
        60,
        lambda x: (
            20
            + np.e
            - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2)))
            - np.exp(np.mean(np.cos(2 * np.pi * x)))
        ),
    ),
}
"""The width of each one's box, and the function. Each is lowest, at 0, at the origin."""


def lowest_cost(
    search: str, function: str, dimensions: int, batch: int, rounds: int, seed: int
) -> float:
    """The optimum is moved to a random place, so that no search profits from a pull to the
    middle."""
    width, cost = FUNCTIONS[function]
    optimum = np.random.default_rng(seed + 1000).uniform(0.2, 0.8, dimensions)
    points = SEARCHES[search](dimensions, batch, rounds, seed)
    return minimise(
        lambda point: float(cost(width * (point - optimum))), points, lambda done: done < rounds
    )[1]


if __name__ == "__main__":
    for dimensions, batch, rounds, searches in (
        (5, 10, 20, list(SEARCHES)),
        (2, 30, 150, ["whale", "random"]),
        (5, 30, 300, ["whale", "random"]),
    ):
        for function in FUNCTIONS:
            medians = {
                name: np.median(
                    [
                        lowest_cost(name, function, dimensions, batch, rounds, seed)
                        for seed in range(5)
                    ]
                )
                for name in searches
            }
            print(
                f"{function}, {dimensions} dimensions, {batch * rounds} trials:",
                {name: f"{cost:.2g}" for name, cost in medians.items()},
            )
