"""Results for people and dashboards: the terminal, the HTML page and the exporters."""
