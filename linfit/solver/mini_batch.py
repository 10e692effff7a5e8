"""Mini-batch gradient descent: θ := θ − α∇J, where ∇J is over the next B rows alone.

With B = 1 it is stochastic descent (Robbins and Monro, 1951; Goodfellow, Bengio and Courville, Deep
Learning, section 8.3.1). Each pass over the rows takes them in a new order, from a fixed seed.
Since α stays fixed, θ never settles, but wanders near the minimum.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from linfit.arrays import Floats
from linfit.solver.descent import DEFAULT_TOLERANCE, EXPLODED, Terrain, next_recorded
from linfit.solver.gradient_descent import GradientDescent
from linfit.solver.problem import Problem, Solution, Status, abandoned
from linfit.system import progress

_SEED = 0


@dataclass(frozen=True)
class MiniBatch:
    rule: GradientDescent  # its α, its scaling and its start
    size: int
    rows: Floats | None = None  # of [X y]. None if each batch is all of them

    def solve(self, problem: Problem) -> Solution:
        if self.rows is not None:
            return (
                self._descend(problem, self.rows)
                if problem.factor.is_complete
                else abandoned(problem)
            )
        solution = self.rule.solve(problem)
        return replace(
            solution, trace=solution.trace and replace(solution.trace, batch_size=self.size)
        )

    def _batches(self, rows: Floats) -> Iterator[Floats]:
        random = np.random.default_rng(_SEED)
        while True:
            order = random.permutation(len(rows))
            yield from (rows[order[at : at + self.size]] for at in range(0, len(rows), self.size))

    def _descend(self, problem: Problem, rows: Floats) -> Solution:
        terrain, settings = Terrain(problem, self.rule), self.rule
        rate, units = settings.rule(terrain), np.eye(len(problem))
        start = problem.phi_of(np.zeros(len(problem)) if settings.start is None else settings.start)
        # θ is on the scaled features, and measured from the start.
        to_phi = np.column_stack([rate.to_phi(unit) for unit in units])
        scaled = np.column_stack([rows[:, :-1] @ to_phi, rows[:, -1] - rows[:, :-1] @ start.high])
        ridge = (
            to_phi.T @ problem.penalty_times(units) / problem.rows if problem.is_penalised else None
        )
        theta, phi = np.zeros(len(problem)), start
        steps, costs, path, due = [0], [problem.cost(start)], [start.high], 1
        ceiling = EXPLODED * max(costs[0], problem.centred_squares[-1] / (2 * problem.rows))
        with np.errstate(all="ignore"):
            for step, batch in enumerate(islice(self._batches(scaled), settings.iterations), 1):
                x, y = batch[:, :-1], batch[:, -1]
                gradient = (x @ theta - y) @ x / len(batch)
                if ridge is not None:
                    gradient += ridge @ (start.high + to_phi @ theta)
                theta = theta - rate.alpha * gradient  # θ := θ − α∇J
                if step >= min(due, settings.iterations):
                    progress.tell(f"Descending: step {step:,}")
                    if not np.isfinite(cost := problem.cost(moved := start + to_phi @ theta)):
                        break
                    phi, due = moved, next_recorded(step)
                    steps.append(step)
                    costs.append(cost)
                    path.append(phi.high)
                    if cost > ceiling:
                        break
        residual = problem.residual(phi)
        distance = terrain.error_estimate().distance(phi.high, residual)
        is_lost = (
            costs[-1] > ceiling or steps[-1] < settings.iterations or (rate.diverges and steps[1:])
        )
        is_there = distance <= (settings.tolerance or DEFAULT_TOLERANCE)
        status: Status = "converged" if is_there else "diverged" if is_lost else "not-converged"
        trace = replace(
            rate.trace(residual),
            steps=steps,
            costs=costs,
            path=path if len(problem) == 2 else [],
            batch_size=self.size,
            is_stochastic=True,
        )
        return Solution(phi, status, problem.factor, distance, trace=trace, shares_theta=True)
