"""Files that hold no table of predictions, so that an error can say what they are."""

import re
from collections import Counter

from booteval.errors import InputError
from booteval.tables.frames import is_prose, not_a_table

SEND_INSTEAD = "Send CSV, TSV, JSON, JSON Lines, Parquet, Arrow, ARFF, .npz or .xlsx."

_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    rb"\x89HDF": "HDF5",
    rb"%PDF-": "a PDF",
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00": "a Stata file",
    rb"\$FL[23]@": "an SPSS file",
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"RD[XA][23]\n|X\n\x00\x00\x00[\x02\x03]": "one of R's own files",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"Obj\x01": "Avro",
    rb"ORC[\x00-\x1f]": "ORC",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*": "an image",
    rb"(?i)\s*<(!doctype|html|\?xml)": "a web page or XML",
    rb"version https://git-lfs": "a Git LFS pointer to the data",
}
_PICKLE = rb"\x80[\x02-\x05]|c(copy_?reg|pandas|numpy|sklearn)[\w.]*\n\w+\n|\([dl]p[01]\n"
_SUMMARIES = {
    r"\|\s*Tasks?\s*\|\s*Version\s*\|": "lm-evaluation-harness's summary. Send what --log_samples writes",
    r'\A\{\s*"results":\s*\{\s*"[^"]+":\s*\{[^{}]*_stderr(,[\w-]+)?"':
        "lm-evaluation-harness's summary. Send its samples_*.jsonl",
    r'\A\[\s*\{\s*"name":\s*\{\s*"name":[^{}]*\},\s*"count":': "HELM's summary. Send per_instance_stats.json",
    r"^\s+precision\s+recall\s+f1-score\s+support$": "a classification report. Send the labels that it was made from",
    r"^(runid|num_q|map|ndcg_cut_\d+|recip_rank) *\t\s*all\s": "trec_eval's output. Send the run and the qrels",
    r"^processed \d+ tokens with \d+ phrases": "conlleval's output. Send the file that it read",
    r"^%[WC]ER [\d.]+ \[": "Kaldi's summary. Send the transcripts and the references",
    r"^ ?Average Precision +\(AP\) @\[": "COCO's summary. Send the detections and the annotations",
}  # fmt: skip
_HEADER = re.compile(r"""[\w."]+|[^,;\t|:=]*([,;\t|][^,;\t|:=]*)+""")
_MESSAGE = re.compile(
    r"^[^,;\t]*(\w(: +| += )[-\d.]|\x1b\[|^Epoch \d)|^\W*\d[-\d :.,TZ\]]+ +\W*(INFO|WARN|DEBUG|ERROR)"
)


def refuse_other_formats(start: bytes) -> None:
    """Raise for a file whose first bytes show a format that is not read."""
    if re.match(_PICKLE, start):
        raise pickle_refused()
    for magic, name in _FORMATS.items():
        if re.match(magic, start):
            raise unsupported(f"The file is {name}.")


def refuse_summaries(start: str) -> None:
    """Raise for the figures that a tool prints at its end. Some would pass for a table of scores."""
    for pattern, what in _SUMMARIES.items():
        if re.search(pattern, start, re.MULTILINE):
            raise InputError("not_a_table", f"The file holds no row per example. It is {what}.")


def refuse_messages(start: str) -> None:
    """Raise for text that has no header, and whose lines are mostly a program's messages."""
    lines = [line.strip() for line in start.splitlines() if line.strip()]
    messages = sum(bool(_MESSAGE.search(line)) for line in lines)
    if 2 * messages > len(lines) and not _HEADER.fullmatch(lines[0]):
        raise not_a_table(lines[0])


def is_prose_only(start: str) -> bool:
    """Whether most lines are sentences, and no separator cuts most of them into equally many cells."""
    lines = [line.strip() for line in start.splitlines() if line.strip()]
    cuts = Counter(
        (separator, line.count(separator)) for line in lines for separator in ",;\t| " if separator in line
    )
    return 2 * max(cuts.values(), default=0) <= len(lines) < 2 * sum(map(is_prose, lines))


def is_binary(start: bytes) -> bool:
    """Whether bytes hold control characters in every kind of charset."""
    texts = (
        start.decode(charset, "replace")
        for charset in ("latin-1", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    )
    return all(len(re.findall("[\x00-\x08\ufffd]", text)) > 2 for text in texts)


def unsupported(what: str) -> InputError:
    """The error for a format that is not read."""
    return InputError("unsupported_format", f"{what} {SEND_INSTEAD}", status=415)


def pickle_refused() -> InputError:
    """The error for a pickle."""
    return InputError(
        "pickle_refused",
        "The file is a pickle, which could run code when read. Send the predictions as CSV or Parquet "
        "(frame.to_parquet(path)), or describe the model as an estimator in an out_of_bag job.",
        status=415,
    )
