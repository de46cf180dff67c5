"""Posing problems to the methods and the solver directly, below the estimators."""

from types import SimpleNamespace

import numpy as np

from core.fit.aims import settle_aims
from core.fit.plan import Circumstances, make_plans
from core.fit.problem import Problem
from core.methods import METHODS
from core.qp.hinge import MAX_PASSES, pose, solve


def make_plan(bags, source=None, **params):
    aims = settle_aims(bags, source, params, METHODS["auto"])
    return make_plans(aims, (), Circumstances())[0]


def make_problem(bags, source=None, seed=0, **params):
    plan = make_plan(bags, source, **params)
    return Problem(plan.sample.pooled, (plan.outcome,), seed)


def solve_hinge(*examples, start=None, tol=1e-4, max_iter=MAX_PASSES, qp="auto", **terms):
    problem = pose(*examples, **{name: one for name, one in terms.items() if one is not None})
    found = solve(
        problem, None if start is None else np.zeros(len(problem.rows)) + start, tol, max_iter, qp
    )
    return SimpleNamespace(
        weights=found.weights[0, :-1],
        intercept=float(found.weights[0, -1]),
        dual=found.dual,
        objective=found.objective,
        gap=max(found.gap, 0.0),
        converged=found.within(tol),
    )
