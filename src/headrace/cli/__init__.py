"""The command line: the only package that prints or exits."""

import gc


def main() -> None:
    # A command makes many objects and few cycles, so looking for those often would be waste.
    gc.set_threshold(200_000, 50, 100)
    try:
        from headrace.cli.app import run

        run()
    except KeyboardInterrupt:  # It came before the command began.
        raise SystemExit("error: Interrupted.") from None
    finally:
        gc.freeze()  # Skips a last garbage collection on exit.
