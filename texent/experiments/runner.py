"""Runs an experiment."""

from dataclasses import replace
from functools import cache

from texent._utils.blas import limit_blas_threads
from texent._utils.runtime import Runtime
from texent.experiments.config import Experiment
from texent.experiments.explanation import add_explanation_inspectors
from texent.experiments.results import Results, build_results
from texent.experiments.robustness import add_robustness_inspectors
from texent.experiments.sensitivity import compute_sensitivity
from texent.experiments.trials import prepare_trials, run_trials


def run_experiment(experiment: Experiment, runtime: Runtime) -> Results:
    """Cross-validate every row and figure. A protocol that leaks is also run without the leak."""
    rows = experiment.rows
    # A data set is loaded once per sampling, but each distinct message is shown only once.
    runtime = replace(runtime, say=cache(runtime.say))
    leak_free_trials = {
        row.trial: replace(row.trial, protocol=row.trial.protocol.remove_leaks())
        for row in rows
        if row.trial.protocol.validation.leaks
    }
    trials = [row.trial for row in rows]
    trials += [trial for _, figure_trials in experiment.figures for trial in figure_trials]
    with limit_blas_threads():
        prepared = prepare_trials(trials, list(leak_free_trials.values()), runtime)
        for row in rows:
            prepared[row.trial].on_training |= row.training_accuracy
        add_robustness_inspectors([prepared[row.trial] for row in rows if row.robustness], runtime)
        add_explanation_inspectors([prepared[row.trial] for row in rows if row.explain])
        trial_results = run_trials(list(prepared.values()), runtime)
        extras = compute_sensitivity(rows, trial_results, runtime)
        leak_free = {
            trial: trial_results[leak_free_trial]
            for trial, leak_free_trial in leak_free_trials.items()
            if leak_free_trial in prepared
        }
        return build_results(experiment, trial_results, leak_free, extras)
