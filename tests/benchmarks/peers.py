"""The other ways to do each job: python peers.py NAME FILE [...]

Each imports only what it needs, as its own script would, and prints θ for the column x1.
"""

import sys


def sklearn(path):
    import pandas as pd
    from sklearn.linear_model import LinearRegression

    frame = pd.read_csv(path)
    return LinearRegression().fit(frame.drop(columns="y"), frame["y"]).coef_[1]


def polars(path):
    import numpy as np
    import polars as pl

    frame = pl.read_parquet(path) if path.endswith("parquet") else pl.read_csv(path)
    x = frame.drop("y").with_columns(ones=1.0).to_numpy()
    return np.linalg.solve(x.T @ x, x.T @ frame["y"].to_numpy())[1]


def streaming(path):
    import os

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy as np
    import polars as pl

    scan = pl.scan_parquet(path) if path.endswith("parquet") else pl.scan_csv(path)
    gram = 0
    for batch in scan.select(pl.exclude("y"), pl.lit(1.0).alias("ones"), "y").collect_batches():
        a = batch.to_numpy()
        gram += a.T @ a
    return np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])[1]


def glum(path):
    import pandas as pd
    from glum import GeneralizedLinearRegressor

    frame = pd.read_csv(path, dtype=dict.fromkeys(["g0", "g1", "g2"], "category"))
    model = GeneralizedLinearRegressor(family="normal", alpha=0, drop_first=True)
    return model.fit(frame.drop(columns="y"), frame["y"]).coef_[1]


def pyfixest(path, cluster=None):
    import pandas as pd
    import pyfixest as pf

    errors = {"CRV1": cluster} if cluster else "iid"
    return pf.feols("y ~ x0 + x1 | g0 + g1", pd.read_csv(path), vcov=errors).coef()["x1"]


def polars_ds(path):
    import polars as pl
    import polars_ds as pds

    fit = pds.lin_reg(*(f"x{j}" for j in range(5)), target="y", add_bias=True).alias("theta")
    return pl.read_csv(path).group_by("g0").agg(fit).filter(g0="L0")["theta"][0][1]


def lasso_cv(path):
    import polars as pl
    from sklearn.linear_model import LassoCV

    frame = pl.read_csv(path)
    x = frame.drop("y").to_numpy()
    return LassoCV(cv=5).fit(x / x.std(axis=0), frame["y"].to_numpy()).coef_[1] / x[:, 1].std()


def polars_predict(path, model, output):
    import json

    import polars as pl

    with open(model) as stream:
        theta = json.load(stream)["theta"]
    intercept = theta.pop("intercept")
    predicted = intercept + pl.sum_horizontal(pl.col(name) * v for name, v in theta.items())
    pl.scan_csv(path).with_columns(predicted_y=predicted).sink_csv(output)
    return theta["x1"]


if __name__ == "__main__":
    print(float(globals()[sys.argv[1]](*sys.argv[2:])))
