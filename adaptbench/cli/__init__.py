"""The command line: one thin command a file."""


def main() -> None:
    """The `adaptbench` program."""
    from adaptbench.cli.app import app

    app(prog_name="adaptbench")
