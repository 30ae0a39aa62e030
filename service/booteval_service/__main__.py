"""`python -m booteval_service` is the `booteval` command."""

from booteval_service.cli import main

if __name__ == "__main__":
    main()
