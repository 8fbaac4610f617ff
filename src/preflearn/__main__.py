from preflearn.cli import main

main()
