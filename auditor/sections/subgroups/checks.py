"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.subgroups import (
    by_group,
    proxy_feature,
    remedies,
    scarce_group,
    sensitive_feature,
    subgroup_gap,
    subgroup_miscalibration,
)

ANALYSES = (
    by_group.by_group,
    subgroup_gap.criteria,
    remedies.group_curves,
    sensitive_feature.flips,
    subgroup_gap.gaps,
    by_group.impact_ratios,
    subgroup_miscalibration.miscalibration,
    proxy_feature.proxies,
    remedies.remedies,
    scarce_group.representation,
)
CHECKS = (
    sensitive_feature.sensitive_feature,
    subgroup_gap.subgroup_gap,
    subgroup_miscalibration.subgroup_miscalibration,
    proxy_feature.proxy_feature,
    scarce_group.scarce_group,
)
