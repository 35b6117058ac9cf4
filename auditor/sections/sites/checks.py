"""This package's analyses and checks, in the order in which the record holds them."""

from auditor.sections.sites import by_site, new_site_shortfall

ANALYSES = (by_site.by_site,)
CHECKS = (new_site_shortfall.new_site_shortfall,)
