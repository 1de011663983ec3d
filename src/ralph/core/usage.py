"""Tokens and dollars. What isn't known is None, never zero."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Usage:
    tokens: int | None = None  # input, cached input and output together
    cost_usd: float | None = None

    def plus(self, other: "Usage | None") -> "Usage":
        """Add two usages. A figure is unknown only if it is unknown in both."""
        both = (self, other or Usage())
        tokens = [usage.tokens for usage in both if usage.tokens is not None]
        costs = [usage.cost_usd for usage in both if usage.cost_usd is not None]
        return Usage(sum(tokens) if tokens else None, round(sum(costs, 0.0), 9) if costs else None)

    def minus(self, other: "Usage") -> "Usage":
        """Subtract for an estimate, counting an unknown figure as zero."""
        tokens = (self.tokens or 0) - (other.tokens or 0)
        return Usage(tokens, (self.cost_usd or 0) - (other.cost_usd or 0))

    def at_least(self, other: "Usage") -> "Usage":
        tokens = max(self.tokens or 0, other.tokens or 0)
        return Usage(tokens, max(self.cost_usd or 0, other.cost_usd or 0))


@dataclass(frozen=True, slots=True)
class Spend:
    """A sum of usages that remembers how many of them had no figure."""

    known_tokens: int = 0
    known_cost_usd: float = 0.0
    uncounted: int = 0
    unpriced: int = 0

    def plus(self, usage: Usage, times: int = 1) -> "Spend":
        return Spend(
            self.known_tokens + times * (usage.tokens or 0),
            round(self.known_cost_usd + times * (usage.cost_usd or 0), 9),
            self.uncounted + times * (usage.tokens is None),
            self.unpriced + times * (usage.cost_usd is None),
        )

    @property
    def tokens(self) -> int | None:
        return None if self.uncounted and not self.known_tokens else self.known_tokens

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced and not self.known_cost_usd else self.known_cost_usd

    @property
    def usage(self) -> Usage:
        return Usage(self.tokens, self.cost_usd)
