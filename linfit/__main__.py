"""The command's entry point."""

from linfit.system.signals import exit_on_signals


def main() -> None:
    exit_on_signals()  # before the imports, which take long enough to be interrupted
    from linfit.cli.startup import tune_process

    tune_process()
    from linfit.cli.main import run

    run()


if __name__ == "__main__":
    main()
