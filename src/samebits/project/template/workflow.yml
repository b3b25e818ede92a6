# Reproduce each pull request, and put what it changes in the job's summary.
name: samebits
on: pull_request
permissions:
  contents: read
jobs:
  reproduce:
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      DVC_NO_ANALYTICS: "1"
      HF_HUB_DISABLE_TELEMETRY: "1"
      # For an S3 remote, add these two to the repository's secrets. Keys that can only read will do.
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
          cache: pip
          cache-dependency-path: requirements.lock
      - name: Fetch what has been pushed
        run: ./run dvc pull || echo "What is missing will be computed, if the data is there."
      - name: Reproduce
        run: ./run dvc repro
      - name: Summarise
        run: |
          {
            echo "## Metrics"
            ./run dvc metrics diff --md "$BASE"
            echo "## Is the difference real?"
            ./run samebits compare --md "$BASE" || echo "There is no comparison. The job's log says why."
          } >> "$GITHUB_STEP_SUMMARY"
