"""The command's entry point."""

import os

from linfit.system.signals import exit_on_signals


def main() -> None:
    exit_on_signals()  # before the imports, which take long enough to be interrupted
    # Idle BLAS threads spin for 2ⁿ cycles. The default takes a tenth of a second from real work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    from linfit.cli.main import run

    run()


if __name__ == "__main__":
    main()
