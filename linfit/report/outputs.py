"""Any result in any format, and saving several files as one act."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from linfit.extensions import IMAGES
from linfit.model.model import FittedModel, Model
from linfit.options import require
from linfit.report.document import Document
from linfit.report.fit import fit_document
from linfit.system.writing import replacing
lazy from linfit.comparing.methods import Comparison
lazy from linfit.comparing.models import ModelComparison
lazy from linfit.model.grouped import GroupedModel
lazy from linfit.report.compare import comparison_document, sweep_document
lazy from linfit.report.groups import groups_document
lazy from linfit.report.models import models_document
lazy from linfit.report.render import html, images, latex, markdown
lazy from linfit.report.render.delimited import as_csv, as_json


def document_of(result: Any) -> Document:
    if isinstance(result, Model):
        return fit_document(result)
    if isinstance(result, GroupedModel):
        return groups_document(result)
    if isinstance(result, ModelComparison):
        return models_document(result)
    return comparison_document(result) if isinstance(result, Comparison) else sweep_document(result)


def rendered(document: Document, format: str) -> bytes:
    if format in IMAGES:
        return images.image_of(document.charts(), format)
    if format in ("json", "csv"):
        return as_json(document.json()) if format == "json" else as_csv(document.records())
    if format == "html":
        return "".join(html.page(document)).encode()
    texts = (
        latex.render(document.tables())
        if format == "latex"
        else markdown.render(document.all_tables())
    )
    return "".join(texts).encode()


def save(result: Any, formats: Mapping[str | os.PathLike[str], str]) -> None:
    """No file is replaced until all are written in full."""
    document, contents = document_of(result), {}
    for path, format in formats.items():
        if format == "json" and isinstance(result, FittedModel):
            contents[path] = result.to_json(timed=False)
        elif format != "sums":
            contents[path] = rendered(document, format)
    with ExitStack() as stack:
        for path, content in contents.items():
            stream = stack.enter_context(replacing(path))
            stream.write(content)
            stream.flush()
        for path in formats.keys() - contents.keys():  # last, since another run may have changed it
            require(result.sums, "This model has no sums. Fit it with keep_sums=True.")
            result.sums.save(path)


def figure_of(result: Any) -> Any:
    return images.figure_of(document_of(result).charts())
