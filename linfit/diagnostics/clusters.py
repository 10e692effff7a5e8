"""Tells of clusters that are too few, or that have no name."""

from collections.abc import Iterator, Sequence

from linfit.notices import Notice, note, warning

FEW_CLUSTERS = 20  # below this, tests reject far too often (Cameron and Miller, 2015)


def cluster_notices(name: str, clusters: int, with_blanks: Sequence[str]) -> Iterator[Notice]:
    for column in with_blanks:
        yield note("missing-level", f"Rows with no {column} count as a cluster together.")
    if clusters < FEW_CLUSTERS:
        yield warning(
            "few-clusters",
            f"{name} has only {clusters} clusters. With fewer than {FEW_CLUSTERS}, clustered "
            "errors are often too small. Cluster more finely, or use --se hc1 in its place.",
        )
