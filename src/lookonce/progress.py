"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share of the work that is done, from 0 to 1, and a line of status."""
