"""The command's entry point."""

from linfit.system.signals import exit_on_signals
lazy from linfit.cli.main import run
lazy from linfit.cli.startup import tune_process


def main() -> None:
    exit_on_signals()  # before the imports, which take long enough to be interrupted
    tune_process()
    run()


if __name__ == "__main__":
    main()
