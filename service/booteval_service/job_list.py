"""The rows of the page that lists jobs, and its search, which finds what those rows show."""

import re
from dataclasses import dataclass
from typing import Any

import orjson

from booteval.report.wording import standing_of, title_of
from booteval_workers.store import history, jobs
from booteval_workers.store.connection import Store
from booteval_workers.store.record import Record, moment

PAGE_SIZE = 50
CHOICES = {
    "": "All",
    "pass": "Passed",
    "fail": "Failed the gate",
    "inconclusive": "Inconclusive",
    "unfinished": "Unfinished",
    "failed": "Ended in an error",
    "canceled": "Canceled",
}
_STATUSES = {"failed": ("error", "Error"), "succeeded": ("", "Done")}
# A date, a time or a number such as 1.2 is one word, so that a search for 3 finds no job of March.
_WORD = re.compile(r"\d+(?:[-:.]\d+)*|[^\W\d_]+")
_ID = re.compile(r"job_[0-9a-f]*|(?=.*[a-f])(?=.*\d)[0-9a-f]{6,24}|[0-9]{8,24}")


@dataclass(frozen=True)
class Search:
    """A query. With `phrase`, its words must stand together and in order."""

    text: str
    phrase: bool

    def finds(self, job_id: str, metadata: dict[str, str], shown: list[str]) -> bool:
        """`KEY=VALUE` must match exactly, an id at its start, and any other word a word that the row shows."""
        pairs = {f"{key}={value}".casefold() for key, value in metadata.items()}
        if (text := self.text.casefold().strip()) in pairs:
            return True
        terms = [
            term
            for term in text.split()
            if term not in pairs
            and not (_ID.fullmatch(term) and job_id[4:].startswith(term.removeprefix("job_")))
        ]
        if not terms:
            return True
        keys = {key.casefold() for key in metadata}
        if any("=" in term and term.partition("=")[0] in keys for term in terms):
            return False
        texts = [each.casefold() for each in shown]
        if not (wanted := _WORD.findall(" ".join(terms))):
            return any(" ".join(terms) in each for each in texts)
        lines = [_WORD.findall(each) for each in texts]
        runs = [wanted] if self.phrase else [[word] for word in wanted]
        return all(any(_holds(line, run) for line in lines) for run in runs)


def _holds(line: list[str], run: list[str]) -> bool:
    return any(all(map(_matches, line[start:], run)) for start in range(len(line) - len(run) + 1))


def _matches(word: str, wanted: str) -> bool:
    """A number matches whole, a date also by its year and month, and other words by any part."""
    if wanted[0].isdigit():
        return word == wanted or ("-" in wanted and word.startswith(f"{wanted}-"))
    return wanted in word


def badge(store: Store, job_id: str, record: Record) -> tuple[str, str]:
    """The tone and the words of a job's state. A verdict reads as it does in the report."""
    status = record.status.decode()
    if not (verdict := (record.verdict or b"").decode()):
        return _STATUSES.get(status, ("", status.capitalize()))
    return standing_of(verdict, history.verdicts(store, job_id) if verdict != "pass" else [])


def rows(
    store: Store, owner: str, search: Search, show: str, cursor: str | None
) -> tuple[list[Any], str | None]:
    """A page of the jobs that match, and the cursor of the next."""
    badges = {}

    def matches(job_id: str, record: Record) -> bool:
        tone, words = badges[job_id] = badge(store, job_id, record)
        if show and show not in (tone, record.status.decode(), None if record.finished else "unfinished"):
            return False
        metadata = orjson.loads(record.metadata)
        shown = [
            title_of(metadata),
            words,
            f"{moment(record.created):%Y-%m-%d %H:%M} UTC",
            record.kind.decode(),
        ]
        shown += [f"{key} {value}" for key, value in metadata.items() if key != "title" and value]
        shown += [orjson.loads(record.error)["detail"]] if record.error else []
        return search.finds(job_id, metadata, shown)

    page = orjson.loads(jobs.dump(jobs.page(store, owner, PAGE_SIZE, cursor, where=matches)))
    return [job | {"badge": badges[job["id"]]} for job in page["items"]], page["next_cursor"]
