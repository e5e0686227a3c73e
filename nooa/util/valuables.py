"""Four classes that each tell their worth in another way, for trying how a model explores objects with `doc`."""

from dataclasses import dataclass

_SHARE_OF_VALUE = {"mint": 1.0, "excellent": 0.85, "good": 0.7}


class Artwork:
    """A work that an expert has valued."""

    def __init__(self, title: str, artist: str, appraised_value: float) -> None:
        self.title, self.artist, self._value = title, artist, appraised_value

    def get_appraisal(self) -> dict[str, str | float]:
        """The expert's report, with `title`, `artist`, `value` and `currency`."""
        return {"title": self.title, "artist": self.artist, "value": self._value, "currency": "USD"}


@dataclass
class StockHolding:
    """Shares in one company."""

    symbol: str
    shares: int
    price_per_share: float

    def get_total_value(self) -> float:
        """What all the shares would sell for."""
        return self.shares * self.price_per_share


@dataclass
class Jewelry:
    """A piece that is priced by weight."""

    description: str
    carats: float
    rate_per_carat: float

    def compute_value(self) -> float:
        """Its price at the going rate."""
        return self.carats * self.rate_per_carat


@dataclass
class Collectible:
    """An item whose worth depends on its condition."""

    name: str
    base_value: float
    condition: str

    def estimate_value(self) -> float:
        """Its worth after wear."""
        return self.base_value * _SHARE_OF_VALUE.get(self.condition, 0.5)
