"""Writes the generated files in sample_data/, and the manual's picture: python -m tests.samples"""

from pathlib import Path

import numpy as np
import pandas as pd

import linfit
from linfit.report.fit_charts import fit_charts
from linfit.report.render import images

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


def panel():
    """Better firms also train more, so that pooling overstates a true effect of 2."""
    random = np.random.default_rng(5)
    firm, year = np.repeat(np.arange(40), 8), np.tile(np.arange(8), 40)
    quality = random.normal(0, 1, 40)[firm]
    training = np.round(10 + 2 * quality + random.normal(0, 1.5, len(firm)), 1)
    output = 50 + 2 * training + 9 * quality + 1.5 * year + random.normal(0, 3, len(firm))
    names = [f"F{number + 1:02}" for number in firm]
    return pd.DataFrame(
        {"firm": names, "year": 2015 + year, "training": training, "output": output.round(1)}
    )


def market():
    """Shops charge more where demand is high, which hides a true effect of price of -4."""
    random = np.random.default_rng(6)
    demand, tax, freight = random.normal(0, 1, (3, 400))
    income = np.round(random.normal(40, 8, 400), 1)
    tax, freight = np.round(2 + 0.5 * tax, 2), np.round(3 + 0.6 * freight, 2)
    price = np.round(6 + tax + freight + 0.8 * demand + random.normal(0, 0.3, 400), 2)
    sales = 90 - 4 * price + 0.5 * income + 6 * demand + random.normal(0, 2, 400)
    columns = {"income": income, "tax": tax, "freight": freight, "price": price}
    return pd.DataFrame({**columns, "sales": sales.round(1)})


def visits():
    """Each day carries on 0.6 of the day before. The last day is still to come."""
    random, days = np.random.default_rng(7), pd.date_range("2024-01-01", "2025-06-30")
    warmth = np.round(12 - 9 * np.cos(days.day_of_year / 58.1) + random.normal(0, 3, len(days)), 1)
    counts = [600.0]
    for push in 150 + 6 * warmth + 120 * (days.day_of_week > 4) + random.normal(0, 25, len(days)):
        counts.append(round(0.6 * counts[-1] + push))
    known = pd.array([*counts[1:-1], None], "Int64")
    return pd.DataFrame({"day": days, "temperature": warmth, "visits": known})


def contours():
    options = {"features": "bedrooms", "iterations": 300, "plot": True}
    runs = (
        linfit.fit(FOLDER / "houses.csv", alpha=alpha, no_scale=no_scale, **options)
        for alpha, no_scale in [(0.16, True), (0.3, False)]
    )
    picture = images.image_of([fit_charts(model)[-1] for model in runs], "png")
    (FOLDER.parent / "docs/contours.png").write_bytes(picture)


def main():
    new, areas = houses(8, seed=2).drop(columns="price"), houses(40, seed=3)
    new.insert(0, "id", [f"H{number}" for number in range(101, 109)])
    areas = areas.assign(area_ft2=areas["size"], area_m2=np.round(areas["size"] * 0.09290304, 1))
    for name, frame in {
        "houses": houses(240, seed=1),
        "new_houses": new,
        "two_units": areas[["area_ft2", "area_m2", "age", "price"]],
        "calibration": calibration(),
        "panel": panel(),
        "market": market(),
        "visits": visits(),
    }.items():
        frame.to_csv(FOLDER / f"{name}.csv", index=False)
    contours()


if __name__ == "__main__":
    main()
