"""The operating characteristics at each truth: the whole trial's, and each substudy's."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import compress, islice
from typing import Any

import numpy as np

from borrowspec.design.characteristics import metrics_of, summed_points
from borrowspec.design.looks import TrialDesign
from borrowspec.design.protocols.questions import successes, whole_trial_metrics
from borrowspec.design.protocols.repetitions import JointDesign, JointRepetitions, Question, SimulatedJointDesign
from borrowspec.design.protocols.truths import ProtocolTruths, named_truths
from borrowspec.design.simulated.points import PointQuestions, at_every_truth, known
from borrowspec.design.truths import Truths, concatenated
from borrowspec.expressions.arrays import Array
from borrowspec.results.design import DesignPoint
from borrowspec.results.diagnostics import Notes
from borrowspec.results.protocols.design import ProtocolPoint
from borrowspec.results.simulated import standard_errors


def _of_substudy(name: str, question: Callable[[Any], Array], trials: JointRepetitions) -> Array:
    return question(trials.substudies[name])


def _points_alone(
    design: TrialDesign, truths: Sequence[Truths], possible: Array, notes: Notes
) -> list[Sequence[DesignPoint]]:
    """For each of some like substudies, which have this one design. Each distinct truth is worked out once."""
    joined = concatenated(truths)
    first, *others = joined.groups
    joined = Truths(joined.value, (np.where(np.tile(possible, len(truths)), first, np.nan), *others))
    columns = np.nan_to_num([joined.value, *joined.groups], nan=np.inf)
    _, distinct, inverse = np.unique(columns, axis=1, return_index=True, return_inverse=True)
    own_notes = Notes()
    points = summed_points(design, named_truths(design.trial, joined[distinct]), joined[distinct], own_notes)
    for note in own_notes.items:
        if note.code != "impossible_truth":
            notes.add(note.code, **note.fields)
    return [[points[index] for index in rows] for rows in inverse.reshape(len(truths), -1)]


def _substudies_alone(design: JointDesign, truths: ProtocolTruths, notes: Notes) -> dict[str, Sequence[DesignPoint]]:
    points: dict[str, Sequence[DesignPoint]] = {}
    for kind in dict.fromkeys(design.alone.values()):
        names = [name for name, own in design.alone.items() if own is kind]
        found = _points_alone(kind, [truths.substudies[name] for name in names], truths.possible, notes)
        points |= zip(names, found, strict=True)
    return points


def protocol_points(
    design: JointDesign, named: Sequence[Mapping[str, float]], truths: ProtocolTruths, notes: Notes
) -> tuple[ProtocolPoint, ...]:
    """From one pass through the trials. `named` are the same truths as mappings."""
    trial, possible = design.trial, truths.possible
    if not len(truths):
        return ()
    if not possible.all():
        notes.add("impossible_truth", impossible=int((~possible).sum()), truths=len(truths))
    is_simulated = isinstance(design, SimulatedJointDesign)
    metrics = whole_trial_metrics(trial)
    own = PointQuestions(metrics_of(trial.first), len(trial.first.analysis.looks) + 1, is_simulated)
    dependent = [name for name in trial.substudies if name not in design.alone]

    questions: list[Question] = [*metrics.values()]
    no_answers = [np.zeros(0)] * len(metrics)
    if trial.first.success:
        questions.append(successes)
        no_answers.append(np.zeros((0, len(trial.substudies) + 1)))
    for name in dependent:
        questions += [partial(_of_substudy, name, question) for question in own.questions]
        no_answers += own.no_answers
    answers = iter(design.expectations(truths[possible], questions) if possible.any() else no_answers)

    by_metric = [at_every_truth(answer, possible) for answer in islice(answers, len(metrics))]
    counts = at_every_truth(next(answers), possible) if trial.first.success else np.zeros((len(truths), 0))
    substudies = _substudies_alone(design, truths, notes)
    for name in dependent:
        own_truths = named_truths(trial.substudies[name], truths.substudies[name])
        substudies[name] = own.points(list(islice(answers, len(own.questions))), own_truths, possible)
        if any(None in point.metrics.values() for point in compress(substudies[name], possible)):
            notes.add("no_moment", kind="metrics")

    points = []
    for row, truth in enumerate(named):
        values = known(metrics, (answer[row] for answer in by_metric))
        at_truth = {name: substudies[name][row] for name in trial.substudies}
        point = ProtocolPoint(
            truth=truth,
            metrics=values,
            successes=tuple(counts[row]),
            comparisons=at_truth if trial.protocol.has_control else {},
            groups={} if trial.protocol.has_control else at_truth,
            standard_error=standard_errors(values) if is_simulated else {},
        )
        points.append(point)
    return tuple(points)
