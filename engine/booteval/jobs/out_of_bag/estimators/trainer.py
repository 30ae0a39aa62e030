"""An estimator as a learner: its fits one by one, or in batches where a linear solver reproduces them."""

import threading
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import sklearn
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

from booteval.arrays import Array, Floats
from booteval.errors import InputError, quote
from booteval.jobs.out_of_bag.estimators.catalogue import ENTRIES
from booteval.jobs.out_of_bag.estimators.cost import batched_cost, fit_cost
from booteval.jobs.out_of_bag.estimators.fit_warnings import collected_warnings
from booteval.jobs.out_of_bag.estimators.fitting import Template, from_coefficients
from booteval.jobs.out_of_bag.estimators.inner_splits import parts
from booteval.jobs.out_of_bag.estimators.inputs import FrameInputs, Inputs, MatrixInputs
from booteval.jobs.out_of_bag.estimators.linear import LinearSolver, Solution, linear_model, probabilities
from booteval.jobs.out_of_bag.features import Features
from booteval.jobs.out_of_bag.learner import Cost, Fit, FitBatch, ModelImportance, Visit
from booteval.jobs.out_of_bag.splits import FITS, Splits
from booteval.jobs.out_of_bag.target import Predicted, Target
from booteval.schema.catalogue import Need

MESSAGE_LENGTH = 400
PROBABILITY_TOLERANCE = 0.02  # scikit-learn's solvers stop this far short of the optimum, on the worst row


def from_steps(steps: list[Any], features: Features, target: Target, pointer: str) -> tuple[Any, Inputs]:
    """A JSON pipeline and its inputs. An encoder takes the text columns, before every other step."""
    inside = [part for part, _ in parts(steps)]
    for part in inside:
        _spell_labels(part, target, pointer)
    names = [type(part).__name__ for part in inside]
    families = [ENTRIES[type(step).__name__].family for step in steps]
    text = np.flatnonzero(features.categories).tolist()
    encoders = [step for step, family in zip(steps, families, strict=True) if family == "encoder" and text]
    steps = [step for step, family in zip(steps, families, strict=True) if family != "encoder"]
    for encoder in encoders:
        if hasattr(encoder, "target_type"):  # whole numbers would pass for classes
            encoder.target_type = "auto" if target.classes else "continuous"
        only_text = [("text", encoder, text)]
        steps.insert(
            0, ColumnTransformer(only_text, remainder="passthrough", verbose_feature_names_out=False)
        )
    estimator = make_pipeline(*steps) if steps[1:] else steps[0]
    return estimator, _matrix_for(estimator, names, features, one_hot=not encoders)


def from_object(estimator: Any, features: Features) -> tuple[Any, Inputs]:
    """A Python estimator and its inputs. One that picks or encodes columns itself gets them as they are."""
    names = [type(part).__name__ for part, _ in parts(estimator)]
    if any(name.endswith(("ColumnTransformer", "Encoder", "Vectorizer")) for name in names):
        return estimator, FrameInputs(features)
    return estimator, _matrix_for(estimator, names, features, one_hot=True)


def _spell_labels(part: Any, target: Target, pointer: str) -> None:
    """JSON keys are text, whatever the labels are."""
    if target.classes is None:
        return
    classes = target.classes
    if isinstance(getattr(part, "class_weight", None), dict):
        weights = {classes.require(label, pointer): weight for label, weight in part.class_weight.items()}
        part.class_weight = {label: weights.get(k, 1) for k, label in enumerate(target.spelled.tolist())}
    if getattr(part, "scoring", None) == "f1" and target.one_score:
        from sklearn.metrics import f1_score, make_scorer

        part.scoring = make_scorer(f1_score, pos_label=target.spelled[target.scored_class].item())
    if getattr(part, "constant", None) is not None:
        part.constant = target.spelled[[classes.require(part.constant, pointer)]]


def _matrix_for(estimator: Any, names: list[str], features: Features, one_hot: bool) -> MatrixInputs:
    """Gaps are filled unless the estimator handles them. `names` are the classes of its parts."""
    impute = features.incomplete and not any(name.endswith("Imputer") for name in names)
    if impute and hasattr(estimator, "__sklearn_tags__") and not hasattr(estimator, "steps"):
        impute = not estimator.__sklearn_tags__().input_tags.allow_nan
    return MatrixInputs(features, one_hot, impute, full_rank="QuadraticDiscriminantAnalysis" in names)


def _explain(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:MESSAGE_LENGTH]


class Trainer:
    """Fits an estimator, and predicts every row with each fit."""

    def __init__(self, name: str, template: Template, threshold: float | None) -> None:
        self.name, self.template, self.splitter, self.threshold = name, template, template.splitter, threshold
        self.inputs, self.target, estimator = template.inputs, template.target, template.estimator
        self.outputs: frozenset[Need] = frozenset({"y_pred"})
        if self.target.classes and hasattr(estimator, "predict_proba"):
            self.outputs |= {"y_score", "probabilities"}
        elif self.target.classes and hasattr(estimator, "decision_function"):
            self.outputs |= {"y_score"}
        self._linear = None
        if (
            isinstance(self.inputs, MatrixInputs)
            and not self.inputs.features.incomplete
            and template.weight is None
        ):
            self._linear = linear_model(estimator, len(self.inputs.owners), len(self.target.labels))
        self._lock, self._full = threading.Lock(), dict[bool, FitBatch]()

    @cached_property
    def cost(self) -> Cost:
        features = self.inputs.features
        sizes = self.splitter.rows, int(features.widths.sum()), max(1, len(self.target.labels))
        if self._linear and self._linear.likely_reproduced(features):
            return batched_cost(self._linear.logistic, *sizes)
        return fit_cost(self.template.estimator, *sizes)

    def fit_all_rows(self, scores: bool) -> FitBatch:
        batch = self._full_fit(scores or (self._linear is not None and "y_score" in self.outputs))
        return batch if scores else FitBatch(Predicted(batch.predicted.values), {}, batch.warnings)

    def _full_fit(self, scores: bool) -> FitBatch:
        with self._lock:
            if scores not in self._full:
                batch = FitBatch(self.target.blank(1, scores))
                self._fit_each({0: (np.ones(self.splitter.rows), -1)}, batch, None, validate=True)
                if batch.failures:
                    detail = f"{quote(self.name)} cannot be fitted on the full data. {batch.failures[0]}"
                    raise InputError(
                        "fit_failed", detail, "/estimator" if self.name == "model" else "/models"
                    )
                self._full[scores] = batch
            return self._full[scores]

    def fit(
        self, splits: Splits, numbers: Sequence[int], scores: bool, visit: Visit | None = None
    ) -> FitBatch:
        solver, left = self._solver, np.ones(len(splits), bool)
        if solver is None:
            batch = FitBatch(self.target.blank(len(splits), scores))
        else:
            solution = solver.solve(splits.train)
            batch, left = FitBatch(self._from_linear(solver, solution.coefficients, scores)), ~solution.solved
            for place in np.flatnonzero(solution.solved).tolist() if visit else ():
                assert visit is not None
                coefficients = solution.coefficients[place, None]
                predict = partial(self._from_linear, solver, coefficients, "y_score" in self.outputs)
                visit(place, Fit(predict, partial(self._coefficients, solver, solution, splits.train, place)))
        wanted = {place: (splits.train[place], numbers[place]) for place in np.flatnonzero(left).tolist()}
        if wanted:
            self._fit_each(wanted, batch, visit, validate=False)
        return batch

    def _fit_each(
        self, wanted: dict[int, tuple[Floats, int]], batch: FitBatch, visit: Visit | None, validate: bool
    ) -> None:
        """`wanted` maps a place in the batch to its training counts and its number."""
        every_row, scores = np.arange(self.splitter.rows), batch.predicted.scores is not None
        lean = sklearn.config_context(skip_parameter_validation=not validate, transform_output="default")
        with collected_warnings() as caught, lean:
            for place, (counts, number) in wanted.items():
                seed = (
                    np.random.SeedSequence([self.splitter.seed, FITS, number + 1]).generate_state(1)[0] >> 1
                )
                try:
                    fit = self.template.fit(np.repeat(every_row, counts.astype(np.intp)), int(seed))

                    def predict(table: Any, fit: Any = fit, scores: bool = scores) -> Predicted:
                        predicted = fit.predict(table, scores or self.threshold is not None)
                        return self._at_threshold(predicted, scores)

                    batch.predicted.put(place, predict(self.inputs.table))
                    if visit:
                        visit(
                            place,
                            Fit(partial(predict, scores="y_score" in self.outputs), fit.model_importance),
                        )
                except MemoryError:
                    raise
                except Exception as error:  # an estimator may raise anything
                    batch.failures[place] = _explain(error)
            batch.warnings.update(
                {kind: " ".join(text.split())[:MESSAGE_LENGTH] for kind, text in caught.items()}
            )

    def _at_threshold(self, predicted: Predicted, scores: bool) -> Predicted:
        if self.threshold is None or predicted.scores is None:
            return predicted
        return Predicted(
            self.target.at_threshold(predicted.scores, self.threshold), predicted.scores if scores else None
        )

    @cached_property
    def _solver(self) -> LinearSolver | None:
        """The batched solver, if it reproduces the estimator's own fit on the full data."""
        if self._linear is None:
            return None
        full = self._full_fit("y_score" in self.outputs)
        solver = LinearSolver(self._linear, self.inputs.table, self.target.values, len(self.target.labels))
        solution = solver.solve(np.ones((1, self.splitter.rows)))
        if full.warnings or not solution.solved[0]:
            return None
        solver.start_from(solution.coefficients[0])
        theirs, ours = (
            full.predicted,
            self._from_linear(solver, solution.coefficients, bool(self.target.classes)),
        )
        expected, batched = (p.scores if self.target.classes else p.values for p in (theirs, ours))
        assert expected is not None
        assert batched is not None
        tolerance = PROBABILITY_TOLERANCE if self._linear.logistic else 1e-7 * np.ptp(expected)
        return solver if np.abs(batched - expected).max() <= tolerance else None

    def _from_linear(
        self, solver: LinearSolver, coefficients: Floats, scores: bool, table: Floats | None = None
    ) -> Predicted:
        decisions = solver.decisions(coefficients, table)
        if not self.target.classes:
            return Predicted(decisions[:, 0])
        single = decisions.shape[1] == 1
        values: Array = (decisions[:, 0] > 0 if single else decisions.argmax(axis=1)).astype(np.int32)
        if not scores and self.threshold is None:
            return Predicted(values)
        output = probabilities if solver.model.logistic else np.asarray
        if self.target.one_score:
            score = output(decisions if self.target.scored_class else -decisions)[:, 0]
        else:
            score = (np.hstack([output(-decisions), output(decisions)]) if single else output(decisions)).mT
        return self._at_threshold(Predicted(values, np.ascontiguousarray(score)), scores)

    def _coefficients(
        self, solver: LinearSolver, solution: Solution, train: Floats, place: int
    ) -> ModelImportance:
        assert isinstance(self.inputs, MatrixInputs)
        scales, standard = solution.scales[place], solver.design[:, 1:]
        shares = train[place] / train[place].sum()
        spreads = np.sqrt(np.maximum(shares @ standard**2 - (shares @ standard) ** 2, 0)) / scales
        sign = 1 if self.target.scored_class else -1
        return from_coefficients(
            sign * solution.coefficients[place, :, 1:] * scales, spreads, self.inputs.owners, self.inputs
        )
