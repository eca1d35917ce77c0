"""The offline HTML report. Python prepares the data; `scripts/` builds the page from it in the browser."""
