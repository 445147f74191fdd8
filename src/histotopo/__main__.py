from histotopo.cli import main

main()
