"""Prints docs/commands.md from the command line's own help: make reference"""

import typer

from linfit.cli.main import app


def reference():
    lines = ["# Command reference", "", "Generated from `--help` by `make reference`."]
    shown = {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [
            p.metavar if p.required else f"[{p.metavar}]..."
            for p in command.params
            if p.param_type_name == "argument"
        ]
        examples = command.epilog.split("\n\n")[1:]
        lines += ["", f"## linfit {name} {' '.join(arguments)}", "", command.help, ""]
        lines += [f"    {example}" for example in examples]
        panels = {}
        for option in (p for p in command.params if p.param_type_name == "option"):
            flags = ", ".join([*option.opts, *option.secondary_opts])
            row = f"| `{f'{flags} {option.metavar or ""}'.strip()}` | {option.help} |"
            panels.setdefault(option.rich_help_panel, []).append(row)
        for panel, rows in panels.items():
            first = shown.setdefault(tuple(rows), name)
            table = [f"| {panel} | |", "|---|---|", *rows]
            lines += ["", *(table if first == name else [f"{panel}: as for `{first}`."])]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
