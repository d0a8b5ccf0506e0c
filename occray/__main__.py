from occray.cli import main

main()
