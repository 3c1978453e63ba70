"""The command line: the only package that prints or exits."""


def main() -> None:
    try:
        from headrace.cli.app import run

        run()
    except KeyboardInterrupt:  # Before a command has begun.
        raise SystemExit("error: Interrupted.") from None
