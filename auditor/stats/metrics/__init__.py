"""Every metric, defined once, as a formula on sums over cases."""
