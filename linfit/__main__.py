"""The command's entry point."""

from linfit.stopping import exit_on_signals


def main() -> None:
    exit_on_signals()  # before the imports, which take long enough to be interrupted
    from linfit.cli.main import run

    run()


if __name__ == "__main__":
    main()
