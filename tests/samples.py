"""Writes the generated files in sample_data/: python -m tests.samples"""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent.parent / "sample_data"
DISTRICTS = {"Centre": 42_000, "Harbour": 18_000, "Northfield": 0, "Old Town": 27_000}


def houses(rows, seed):
    random = np.random.default_rng(seed)
    size = np.round(random.lognormal(7.45, 0.28, rows)).astype(int)
    bedrooms = np.clip(np.round(size / 620 + random.normal(0.2, 0.6, rows)), 1, 6).astype(int)
    age = random.integers(0, 80, rows)
    district = random.choice(list(DISTRICTS), rows)
    value = 55_000 + 128 * size + 6_000 * bedrooms - 720 * age + [DISTRICTS[d] for d in district]
    price = np.round(value * random.lognormal(0, 0.07, rows), -2).astype(int)
    return pd.DataFrame(
        {"size": size, "bedrooms": bedrooms, "age": age, "district": district, "price": price}
    )


def calibration():
    concentration = np.repeat([0.5, 1, 2, 5, 10, 20, 50], 3)
    noise = np.random.default_rng(4).normal(0, 0.025, len(concentration))
    signal = np.round((12 + 204 * concentration) * (1 + noise), 1)
    return pd.DataFrame({"concentration": concentration, "signal": signal})


def main():
    new, areas = houses(8, seed=2).drop(columns="price"), houses(40, seed=3)
    new.insert(0, "id", [f"H{number}" for number in range(101, 109)])
    areas = areas.assign(area_ft2=areas["size"], area_m2=np.round(areas["size"] * 0.09290304, 1))
    for name, frame in {
        "houses": houses(240, seed=1),
        "new_houses": new,
        "two_units": areas[["area_ft2", "area_m2", "age", "price"]],
        "calibration": calibration(),
    }.items():
        frame.to_csv(FOLDER / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
