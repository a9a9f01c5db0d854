"""`python -m graphops`."""

from graphops.cli import main

if __name__ == "__main__":
    main()
