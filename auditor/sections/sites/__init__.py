"""Several sites: the results at each, their random-effects mean, and the range at a new one."""
