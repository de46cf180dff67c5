"""A whole multi-task fit: choose the parameters, fit on all bags, and report."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from core.data.arrays import Floats
from core.errors import quote_some
from core.fit.problem import Fit, Problem
from core.fit.progress import Progress
from core.methods.dsvm import report, search
from core.methods.dsvm.candidates import Candidate, DSVMParameters, fit_candidate
from core.methods.dsvm.covariance import silencing_gamma
from core.methods.dsvm.design import Design
from core.methods.dsvm.solver import MAX_ITER, TOL, Solution
from core.methods.dsvm.validation import Trial, Validator
from core.model import form as models
from core.model.parts import Covariance

_LEAST_TOL = 1e-9  # the QPs cannot close a smaller gap


def fit_sites(problem: Problem, progress: Progress, *, seed: int, **params: Any) -> Fit:
    """Train, or adapt the problem's source, with a task for each site and each class.

    `params` are the fields of `DSVMParameters`.
    """
    settings = DSVMParameters(**params)
    progress.part(0.0, 0.0, "pooling").update(0.0)
    design = Design(problem, seed)
    validator = Validator(design, seed, progress.part(0.05, 0.9, "choosing parameters"))
    with threadpool_limits(1, "blas"):
        found, terms, chosen, independent = _tune_and_fit(validator, settings, seed, progress)
    candidate = chosen.candidate
    model = design.model(terms, candidate)
    atoms = np.ascontiguousarray(design.widen(found.covariance.atoms.T).T)
    tasks = report.describe_tasks(validator, found, chosen, independent)
    if settings.method != "svm":
        alpha = np.array([task["alpha"] for task in tasks])
        covariance = Covariance(atoms, alpha, found.covariance.floor)
        model = models.replace(model, covariance=covariance)
    details = {
        "objective": found.objective,
        "tasks": tasks,
        "atoms": report.describe_atoms(design, atoms),
        "tuning": _tuning(validator, candidate, found),
    }
    held_out = chosen.scores if validator.folds else None
    warnings = _warnings(validator, settings, found)
    return Fit(model, _params(settings, found), found.converged, warnings, details, held_out)


def _tune_and_fit(
    validator: Validator, settings: DSVMParameters, seed: int, progress: Progress
) -> tuple[Solution, Floats, Trial, Trial]:
    """Return the final solution and its terms, its trial, and the independent SVMs' trial."""
    design, tol = validator.design, TOL if settings.tol is None else max(settings.tol, _LEAST_TOL)
    fit = partial(fit_candidate, design, np.arange(len(design.signs)), tol=tol, seed=seed)
    final = progress.part(0.9, 1.0, "fitting")
    if settings.method == "svm":
        chosen = search.tune_independent(validator, settings)
        return *fit(chosen.candidate, settings, start=None, progress=final), chosen, chosen
    independent = search.tune_independent(validator, DSVMParameters())
    plain = search.tune_plain(validator, settings, independent)
    start = fit(plain.candidate, settings, start=None, progress=Progress())[0]
    chosen = search.tune_dictionary(validator, settings, plain, start.weights)
    candidate = chosen.candidate
    may_silence = settings.gamma is None and settings.variance_floor is None
    if may_silence and not validator.beats(chosen, plain, tests_sites=True):
        gamma = max(candidate.gamma, 2 * silencing_gamma(start.weights, start.penalties))
        candidate = replace(
            plain.candidate, gamma=gamma, n_atoms=candidate.n_atoms, lambda3=candidate.lambda3
        )
        chosen = plain
    return *fit(candidate, settings, start=start, progress=final), chosen, independent


def _params(settings: DSVMParameters, found: Solution) -> dict[str, Any]:
    penalties = found.penalties
    params: dict[str, Any] = {"lambda1": float(penalties.lambda1)}
    if settings.method != "svm":
        params |= {
            "lambda2": float(penalties.lambda2),
            "gamma": float(penalties.gamma),
            "lambda3": float(penalties.lambda3),
            "variance_floor": float(penalties.floor),
            "n_atoms": found.covariance.atoms.shape[1],
            "max_iter": MAX_ITER,
        }
    if settings.max_iter:
        params["max_iter"] = int(settings.max_iter)
    return params | {"tol": TOL if settings.tol is None else float(settings.tol)}


def _tuning(validator: Validator, candidate: Candidate, found: Solution) -> dict[str, Any]:
    """What the search settled besides the parameters that a user can set."""
    design = validator.design
    return {
        "n_folds": len(validator.folds),
        "standardise": candidate.standardise,
        "balance": candidate.balance,
        "source_weight": None if design.problem.source is None else candidate.source_weight,
        "shared_variance": found.penalties.shared_variance if design.n_sites else None,
    }


def _warnings(validator: Validator, settings: DSVMParameters, found: Solution) -> list[str]:
    design, warnings = validator.design, []
    if not validator.folds:
        warnings.append("no bag could be held out, so parameters left out have their usual values")
    elif not validator.tests_sites.any() and settings.method != "svm":
        warnings.append(
            "the tasks' own terms have their usual strength, since no held-out bag could test it; "
            "that takes two labelled bags of one class and task, from different groups"
        )
    if design.problem.source is not None and np.ptp(design.problem.targets) == 0:
        warnings.append("all labelled bags are of one class, so the source's answers are kept")
    elif design.n_sites and len(bare := np.flatnonzero(~found.own[:, 1:].any(axis=0))):
        names = quote_some([design.site_names[site] for site in bare])
        warnings.append(f"tasks with one class among their labels use the shared weights: {names}")
    if settings.method != "svm" and found.weights.any() and not found.covariance.alpha.any():
        cause = "gamma is too large" if settings.gamma else "held-out bags showed no gain from it"
        warnings.append(f"the covariance dictionary is unused (every alpha is 0): {cause}")
    if not found.converged:
        warnings.append(
            f"the fit stopped at an objective of {found.objective[-1]:.6g}, before it had settled "
            "to within tol; raise max_iter or tol, or lower lambda1"
        )
    return warnings
