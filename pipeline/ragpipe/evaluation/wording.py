"""Findings as words, shared by the terminal and the report."""

from ragpipe.evaluation.results import EARLIER, Comparison, Evaluation

_NAMES = {"ndcg": "nDCG", "mrr": "MRR", "map": "MAP", "p50_ms": "P50 ms", "p95_ms": "P95 ms"}


def label(figure: str) -> str:
    """A figure's name as people write it, such as nDCG@10."""
    name, at, k = figure.partition("@")
    return _NAMES.get(name, name.replace("_", " ").capitalize()) + at + k


def number(figure: str, value: float) -> str:
    return f"{value:,.1f}" if figure.endswith(("_ms", "_per_query")) else f"{value:.3f}"


def interval(comparison: Comparison) -> str:
    return "{:+.3f} to {:+.3f}".format(*comparison.interval)


def rank(value: int | None, depth: int) -> str:
    return str(value) if value else f">{depth}"


def main_figures(evaluation: Evaluation) -> list[str]:
    """The columns that fit in a terminal: the tested metrics, a few that complete the picture, and latency."""
    k = evaluation.setting.k
    present = {figure for figures in evaluation.systems.values() for figure in figures}
    usual = ["hit@1", f"recall@{k}", f"mrr@{k}", f"phrase@{k}", "answer_accuracy", "tokens_per_query"]
    return [
        name for name in dict.fromkeys([*evaluation.setting.metrics, *usual, "p50_ms", "p95_ms"]) if name in present
    ]


def headline(evaluation: Evaluation) -> tuple[str, str]:
    """The finding that matters most, and the evidence for it."""
    metric = evaluation.setting.metrics[0]
    # The default leads. Where variations of it are being tried, the best of them does.
    lead = evaluation.setting.in_use
    tried = [name for name in evaluation.systems if lead != "hybrid" or name.partition("+")[0] == lead]
    best = max(tried, key=lambda name: evaluation.systems[name][metric])
    score = f"{label(metric)} {evaluation.systems[best][metric]:.3f}"
    tested = [comparison for comparison in evaluation.comparisons if comparison.metric == metric]
    if changes := [comparison for comparison in tested if comparison.baseline.endswith(EARLIER)]:
        telling = next((change for change in changes if change.verdict == "worse"), changes[0])
        return _finding(telling, "before"), _evidence(telling)
    # A score means little until it is set against its strongest rival.
    if rivals := [comparison for comparison in tested if best in (comparison.system, comparison.baseline)]:
        strongest = max(rivals, key=lambda row: row.baseline_score if row.system == best else row.score)
        return _finding(strongest, strongest.baseline), _evidence(strongest)
    return f"{best} scores {score}", f"The mean over {evaluation.queries:,} queries."


def _finding(comparison: Comparison, baseline: str) -> str:
    if comparison.verdict in ("better", "worse"):
        return f"{comparison.system} is {comparison.verdict} than {baseline}"
    return f"{comparison.system} against {baseline}: {comparison.verdict}"


def _evidence(comparison: Comparison) -> str:
    return (
        f"{label(comparison.metric)} {comparison.score:.3f} against {comparison.baseline_score:.3f}: "
        f"{comparison.difference:+.3f}, with a 95% interval of {interval(comparison)}."
    )
