# Gates a pull request on a model's evaluation, and keeps one comment with the result up to date.
name: Evaluate the model
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  evaluate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt  # yours, with booteval in it
      # Write your predictions.csv here.
      - name: Gate
        run: booteval evaluate predictions.csv --spec gate.yaml --export markdown=comment.md --report report.html
      - name: Comment
        if: ${{ !cancelled() && hashFiles('comment.md') != '' }}
        continue-on-error: true  # a pull request from a fork may not comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          cat comment.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report.html
