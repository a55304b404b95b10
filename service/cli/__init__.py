"""The `timecourse` command. Fit processes import this module too, so it loads nothing until it is called."""


def main() -> None:
    from service.cli.commands import main

    main()
