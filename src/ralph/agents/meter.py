"""Counting tokens once each, and pricing them."""

import functools
import re
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from ralph.core.reply import Spend, Usage
from ralph.core.settings import Price

Prices = Mapping[str, Price]

_REMEMBERED = 2000  # requests; a CLI repeats only recent ones
_BASE_TIER_TOKENS = 100_000


class Tokens(NamedTuple):
    fresh: int = 0  # input that was neither read from a cache nor written to one
    cached: int = 0
    written: int = 0
    output: int = 0

    @classmethod
    def inclusive(cls, all_input: int, cached: int, written: int, output: int) -> "Tokens":
        """Build from an input count that includes the cached and written tokens."""
        return cls(max(all_input - cached - written, 0), cached, written, output)


def own_price(model: str | None, prices: Prices) -> Price | None:
    """The user's rate for the model, named with or without its provider, in any letter case."""
    by_name = {name.lower(): price for name, price in prices.items()}
    name = (model or "").lower()
    return by_name.get(name) or by_name.get(name.partition("/")[2] or name)


def cost(model: str | None, tokens: Tokens, prices: Prices, *, total: bool = False) -> float | None:
    """Dollars for one request, or for the `total` of many."""
    if price := own_price(model, prices):
        cached = price.input if price.cached_input is None else price.cached_input
        written = price.input if price.cache_write is None else price.cache_write
        rates = (price.input, cached, written, price.output)
        return sum(count * rate for count, rate in zip(tokens, rates, strict=True)) / 1e6
    if not model:
        return None
    # A long request has dearer rates, which a sum of ordinary ones must not be charged.
    scale = max(sum(tokens) / _BASE_TIER_TOKENS, 1) if total else 1
    listed = _list_price(model, Tokens(*(round(count / scale) for count in tokens)))
    return None if listed is None else listed * scale


def _list_price(model: str, tokens: Tokens) -> float | None:
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=sum(tokens) - tokens.output,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.written,
        output_tokens=tokens.output,
    )
    name = re.sub(r"^.*(/|anthropic\.)|(-v\d+:\d+|\[\w+\])$", "", model[:200])
    try:
        return float(genai_prices.calc_price(usage, name).total_price)
    except (LookupError, ValueError):
        return None


@functools.lru_cache(64)
def nearest_listed(model: str) -> str | None:
    """For a Claude model, the newest listed of its family, or else of the dearest family."""
    from genai_prices.data import providers

    if not (named := re.search(r"claude-([a-z]+)-\d", model)):
        return None
    listed = (m.id for provider in providers if provider.id == "anthropic" for m in provider.models)
    found = filter(None, (re.fullmatch(r"claude-([a-z]+)-(\d+)(?:-(\d+))?", id) for id in listed))
    newest = {x[1]: x[0] for x in sorted(found, key=lambda x: (int(x[2]), int(x[3] or 0)))}
    dearest = max(newest.values(), key=lambda id: _list_price(id, Tokens(output=1000)) or 0)
    return newest.get(named[1], dearest)


def unpriced(name: str, model: str | None, prices: Prices) -> str | None:
    """A warning if the model has no known price, or if nobody has said which model it will be."""
    if not model:
        return (
            f"{name} reports tokens but no cost. If its default model has no known price, the cost "
            "will be unknown and the cost ceiling can't stop it. Name one with --model, or set "
            "--max-tokens."
        )
    if cost(model, Tokens(1), prices) is not None:
        return None
    return (
        f"No price is known for {model}, so its cost will be unknown and the cost ceiling can't "
        f'stop it. Give its rates under [prices."{model}"], or set --max-tokens.'
    )


class Meter:
    """A sum of requests. One that is reported again counts once, at its highest figures."""

    def __init__(self, prices: Prices, *, estimates: bool = False) -> None:
        """With `estimates`, a model too new for the list is priced as its nearest relative."""
        self._prices, self._estimates = prices, estimates
        self._requests: dict[Hashable, tuple[Tokens, Usage]] = {}
        self._spend = Spend()
        self.counted_before: set[Hashable] = set()  # in earlier attempts of the conversation

    def record(
        self,
        key: Hashable,
        model: str | None,
        tokens: Tokens,
        *,
        reported_usd: float | None = None,
        total: bool = False,
    ) -> None:
        """Add a request, priced by the user's rates, or else the CLI's figure, or else the list."""
        if not any(tokens) or key in self.counted_before:
            return
        if earlier := self._requests.get(key):
            tokens = Tokens(*map(max, tokens, earlier[0]))
            if tokens == earlier[0]:
                return
            self._spend = self._spend.plus(earlier[1], times=-1)
        if reported_usd is None or own_price(model, self._prices):
            reported_usd = cost(model, tokens, self._prices, total=total)
        if reported_usd is None and self._estimates and model:
            reported_usd = cost(nearest_listed(model[:200]), tokens, {}, total=total)
        usage = Usage(sum(tokens), reported_usd)
        self._spend = self._spend.plus(usage)
        self._requests[key] = tokens, usage
        if len(self._requests) > _REMEMBERED:
            del self._requests[next(iter(self._requests))]

    def usage(self) -> Usage:
        return self._spend.usage if self._requests else Usage()


def fuller(first: Usage, second: Usage) -> Usage:
    """Of two counts of the same work, take the one with more tokens, or else the first."""
    if (second.tokens or 0) > (first.tokens or 0):
        first, second = second, first
    return Usage(
        second.tokens if first.tokens is None else first.tokens,
        second.cost_usd if first.cost_usd is None else first.cost_usd,
    )
