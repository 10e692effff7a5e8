from linfit.cli.main import main

main()
