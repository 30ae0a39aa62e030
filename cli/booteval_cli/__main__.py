"""`python -m booteval_cli` is the `booteval` command."""

from booteval_cli import main

if __name__ == "__main__":
    main()
