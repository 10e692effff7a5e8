"""Keeps Python's type names, such as <bool>, out of the help that Typer draws."""

from contextlib import suppress
from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


def _hide_flag_types(parameters: list[Any]) -> None:
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self.get_params(ctx))
        with suppress(SystemExit):  # rich exits with status 1 if the reader closes the pipe
            super().format_help(ctx, formatter)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]


class Group(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self.get_params(ctx))
        with suppress(SystemExit):
            super().format_help(ctx, formatter)
