"""The learning curve: the errors of fits to ever more of the rows, all from one reading's sums."""

from dataclasses import replace

import numpy as np

from linfit.diagnostics.penalty import learning_notice
from linfit.fitting.folds import Folds
from linfit.fitting.plan import Plan
from linfit.fitting.tuning import Tuned
from linfit.model.model import Model
from linfit.results import LearningPoint


def with_learning_curve(model: Model, tuned: Tuned, plan: Plan) -> Model:
    folds, points = Folds(tuned.regression, plan), dict[int, LearningPoint]()
    for sample in range(len(tuned.regression.stats.how.dealing.shares)):
        rows, totals = [], np.zeros((2, 2))
        for _, *parts in folds.splits(sample):
            phi = folds.train(parts[0], tuned.penalty).phi
            totals += [[part.squared_error(phi), part.weight] for part in parts]
            rows.append(parts[0].rows)
        if min(rows, default=0) > 1:
            size = round(sum(rows) / len(rows))
            points[size] = LearningPoint(size, *np.sqrt(totals[:, 0] / totals[:, 1]).tolist())
    curve = list(points.values())
    notices = [learning_notice(curve, folds.kind == "forward")] if curve else []
    return replace(model, learning_curve=curve, notices=[*model.notices, *notices])
