"""The three steps of a job that chooses rows. It draws no resamples, so its one chunk is empty."""

from typing import ClassVar

import numpy as np
import polars as pl

from booteval.arrays import Floats
from booteval.jobs.choose_rows.candidates import Candidates
from booteval.jobs.choose_rows.chances import Stakes, after_two_rounds, capped, drawn, need_for
from booteval.jobs.choose_rows.questions import Question, questions_of, stakes_of, stakes_of_judge
from booteval.jobs.labelling import outcomes
from booteval.jobs.labelling.pool import pool_serves
from booteval.jobs.notices import Notices
from booteval.jobs.provenance import data_digest
from booteval.jobs.steps import Chunk, Outcome, require_affordable
from booteval.limits import Limits
from booteval.schema.choose_rows import ChooseRowsRequest, ChooseRowsResult, ExpectedWidth
from booteval.tables.table import Tables

_SECONDS_PER_CELL, _BYTES_PER_ROW, _BYTES_PER_CELL = 1e-7, 64, 64


class ChooseRowsPlan:
    """Chooses among the rows of tables in memory."""

    holds_interpreter: ClassVar[bool] = False
    chunk_sizes = (0,)

    def __init__(self, request: ChooseRowsRequest, tables: Tables, limits: Limits) -> None:
        self._request, self._tables = request, tables
        self._rows = rows = Candidates(request, tables, limits, np.random.default_rng([request.seed, 0]))
        self._questions = questions_of(request, rows.metrics, list(rows.runs))
        cells = len(rows.places) * (rows.samples[0].n_classes or 5)
        self.seconds = _SECONDS_PER_CELL * cells * len(self._questions)
        memory = _BYTES_PER_CELL * cells + _BYTES_PER_ROW * len(rows.places) * len(self._questions)
        require_affordable(limits, self.seconds, memory, "Ask about fewer metrics or models.")

    def run(self, index: int) -> Chunk:
        return {}

    def finish(self, merged: Chunk) -> Outcome[ChooseRowsResult]:
        """Draw the rows."""
        request, rows, notices = self._request, self._rows, Notices()
        stakes, earlier, alpha = self._stakes(notices), slice(rows.earlier), 1 - request.confidence_level
        size = rows.earlier + (len(rows.places) - rows.earlier) / rows.kept
        total = rows.earlier + request.budget
        ones = np.ones(len(rows.places))
        alike = Stakes(0 * ones, ones, np.array([ones, ones]))
        need = need_for([each or alike for each in stakes], min(total, size), size, alpha)
        among_kept = capped(need, request.budget, slice(rows.earlier, None))
        chosen = rows.earlier + drawn(among_kept[rows.earlier :], np.random.default_rng([request.seed, 1]))
        chance, of_earlier = after_two_rounds(*self._rounds(need, among_kept * rows.kept, size))

        def widths(question: Question, of: Stakes | None) -> ExpectedWidth:
            scale = question.metric.scale
            widest = (scale.high - scale.low) * (2 if question.baseline else 1)
            width, at_random = (
                of and min(of.width(each, size, alpha), widest)
                for each in (chance, ones * min(total / size, 1))
            )
            named = {"metric": question.metric.key, "model": question.model, "baseline": question.baseline}
            return ExpectedWidth(**named, width=width, random_width=at_random)

        chosen, order = chosen[np.argsort(rows.places[chosen])], np.argsort(rows.places[earlier])
        result = ChooseRowsResult(
            rows=rows.places[chosen].tolist(),
            chances=chance[chosen].tolist(),
            earlier_rows=rows.places[order].tolist(),
            earlier_chances=of_earlier[order].tolist(),
            table_rows=rows.table_rows,
            widths=list(map(widths, self._questions, stakes)),
            warnings=notices.collected(),
            confidence_level=request.confidence_level,
            data_sha256=data_digest(self._tables),
        )
        listed = {
            "row": result.rows + result.earlier_rows,
            "label_chance": result.chances + result.earlier_chances,
        }
        return Outcome(
            result,
            lambda: pl.DataFrame(schema={"resample": pl.Int64}),
            lambda: pl.DataFrame(listed).sort("row"),
        )

    def _rounds(self, need: Floats, second: Floats, size: float) -> tuple[Floats, Floats, Floats]:
        """Every row's likely chance in earlier rounds, its chance in this one, and the earlier rows' own chances."""
        rows = self._rows
        if rows.at_random:
            return np.full(len(need), rows.earlier / size), second, np.full(rows.earlier, rows.earlier / size)
        with_chance = np.count_nonzero(~np.isnan(rows.recorded))
        first = capped(need, with_chance * len(need) / size)
        if with_chance < rows.earlier:  # a label that came by another way stands for itself alone
            first[: rows.earlier][np.isnan(rows.recorded)] = 1
        return first, second, np.nan_to_num(rows.recorded, nan=1)

    def _stakes(self, notices: Notices) -> list[Stakes | None]:
        rows, request = self._rows, self._request
        stakes: list[Stakes | None] = [None] * len(self._questions)
        served = pool_serves(request, chosen=True)
        if rows.judged and served:
            stakes = [stakes_of_judge(each, rows.samples, rows.runs, request) for each in self._questions]
        elif rows.task.name in outcomes.TASKS and served:
            possible = outcomes.Outcomes(rows.samples, rows.labelled)
            stakes = [stakes_of(each, possible, rows.runs) for each in self._questions]
        for question, each in zip(self._questions, stakes, strict=True):
            if not each:
                unknown = f"It is not known which rows matter to {question.metric.key} here"
                notices.add("random_choice", f"{unknown}, so for it all count alike.")
        knows_errors = "probabilities" in rows.outputs or (rows.task.name == "regression" and rows.labelled)
        if any(stakes) and not knows_errors:
            notices.add("guessed_width", "Without probabilities, the widths to expect are rough guesses.")
        return stakes
