"""How long after the end of its upload a large CSV file's preview appears in the form, in Chromium.

python -m benchmarks.preview [--megabytes 200]
"""

import argparse
import tempfile
import time
from pathlib import Path

import polars as pl

from tests import harness
from tests.browser import chromium

TARGET_SECONDS = 3
# The page is replaced, so what it showed during the upload is kept in the session's storage.
WATCH = """() => new MutationObserver(() => {
  const text = document.querySelector("#uploading small").textContent;
  if (text.startsWith("Reading")) sessionStorage.sent ??= Date.now();
  else sessionStorage.updates = Number(sessionStorage.updates ?? 0) + 1;
}).observe(document.querySelector("#uploading small"), { childList: true })"""


def write_table(path, megabytes):
    block = pl.read_parquet(harness.scores(100_000))
    rows = round(100_000 * megabytes * 1e6 / len(block.write_csv()))
    pl.read_parquet(harness.scores(rows)).write_csv(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as folder, harness.serve(folder) as service, chromium() as browser:
        write_table(path := Path(folder, "large.csv"), megabytes)
        for _ in range(3):
            page = browser.new_page()
            page.goto(f"{service.url}/new")
            page.evaluate(WATCH)
            page.set_input_files("#dataset", path)
            page.wait_for_selector(".columns", timeout=120_000)
            seconds = time.time() - int(page.evaluate("sessionStorage.sent")) / 1000
            updates = page.evaluate("sessionStorage.updates")
            verdict = "met" if seconds <= TARGET_SECONDS else "MISSED"
            print(
                f"{megabytes} MB: {updates} updates of the progress, preview {seconds:.2f} s later: {verdict}"
            )


if __name__ == "__main__":
    main()
