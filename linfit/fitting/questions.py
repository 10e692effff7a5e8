"""The step that answers --test and --means, as the model itself would later."""

from dataclasses import replace

from linfit.fitting.summary import Fitted
from linfit.model.model import Model
from linfit.notices import note
from linfit.results import Hypothesis
lazy from linfit.model.hypotheses import hypothesis
lazy from linfit.model.means import adjusted_means
lazy from linfit.model.restrictions import AbsentLevel


def with_questions(model: Model, fitted: Fitted) -> Model:
    options, tests, notices = fitted.plan.options.inference, [], list(model.notices)
    if not (options.test or options.means):
        return model
    if (covariance := model.theta_covariance) is None:
        message = "--test and --means need standard errors, which this fit lacks."
        return replace(model, notices=[*notices, note("not-tested", message)])
    for text in options.test:
        try:
            test, own = hypothesis(model, covariance, text)
        except AbsentLevel as error:
            if not fitted.plan.options.model.by:
                raise
            test, own = Hypothesis(text, 0), [note("not-tested", str(error))]
        tests.append(test)
        notices += own
    if options.means:
        found = adjusted_means(model, covariance, options.means)
        model = replace(model, means_of=found.column, level_means=found.means, pairs=found.pairs)
        notices += found.notices
    return replace(model, tests=tests or None, notices=notices)
