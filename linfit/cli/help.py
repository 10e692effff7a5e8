"""Adapts Typer's commands: no Python type names in the help, and no conversion of values."""

from contextlib import suppress
from functools import partial
from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption


def _hide_flag_types(parameters: list[Any]) -> None:
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""


def _skip_validators(parameters: list[Any]) -> None:
    """linfit converts its own values. Loading Typer's validators takes a tenth of a small fit."""
    for parameter in parameters:
        parameter.process_value = partial(_processed, parameter)


def _processed(parameter: Any, ctx: Any, value: Any) -> Any:
    if parameter.required or (parameter.callback and value):
        return type(parameter).process_value(parameter, ctx, value)
    return value or None


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _skip_validators(self.get_params(ctx))
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self.get_params(ctx))
        with suppress(SystemExit):  # rich exits with status 1 if the reader closes the pipe
            super().format_help(ctx, formatter)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _skip_validators(self.get_params(ctx))
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_types(self.get_params(ctx))
        with suppress(SystemExit):
            super().format_help(ctx, formatter)
