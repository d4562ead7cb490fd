"""Run every check on a study."""

from bagwise.report.data_checks import correlated, leak, rare_classes, repeats, wild_rows
from bagwise.report.finding import Finding
from bagwise.report.score_checks import baseline, coverage, members, test_set, time_order
from bagwise.report.study import Study

CHECKS = (
    wild_rows,
    leak,
    baseline,
    repeats,
    time_order,
    test_set,
    rare_classes,
    coverage,
    members,
    correlated,
)


def review(study: Study) -> tuple[list[Finding], list[str]]:
    """The findings, serious ones first, and what was checked and found in order."""
    outcomes = [check(study) for check in CHECKS]
    findings = [outcome for outcome in outcomes if isinstance(outcome, Finding)]
    clear = [outcome for outcome in outcomes if isinstance(outcome, str)]
    return sorted(findings, key=lambda finding: not finding.serious), clear
