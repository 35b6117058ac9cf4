"""Analyses run in threads, and import slow libraries only when they need them."""

from threading import RLock

# The modules of scikit-learn and SciPy import each other, so two threads at once can be handed half-made ones.
ONE_AT_A_TIME = RLock()
