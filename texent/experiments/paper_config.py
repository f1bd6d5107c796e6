"""The config keys for reproducing a paper: `published`, `spread` and `figures`."""

from typing import Annotated, Literal, override

from pydantic import Field

from texent._utils import limits
from texent._utils.errors import TexentError
from texent._utils.settings import Settings

_Side = Annotated[int, Field(ge=1, le=2**12)]


class Sensitivity(Settings):
    """Repetitions on other windows, on other classes and under other conventions.

    Parameters
    ----------
    seeds : int
        The number of seeds of random windows, counted from the config's own.
    class_sets : int
        The number of random sets of as many classes.
    placements : tuple of str
        Window placements. Each is run on the whole images, and on each of `crops` and `resizes`.
    crops, resizes : tuple of int
        Sides of the squares to which the images are cropped, and resampled.
    """

    seeds: int = Field(default=0, ge=0, le=limits.MAX_REPEATS)
    class_sets: int = Field(default=0, ge=0, le=limits.MAX_REPEATS)
    placements: tuple[Literal["random", "lattice", "row", "diagonal"], ...] = Field(
        default=(), max_length=4
    )
    crops: tuple[_Side, ...] = Field(default=(), max_length=3)
    resizes: tuple[_Side, ...] = Field(default=(), max_length=3)

    @override
    def model_post_init(self, context: object, /) -> None:
        if (self.crops or self.resizes) and not self.placements:
            raise TexentError("`crops` and `resizes` require `placements`.")


class PublishedResult(Settings):
    """A result as a paper prints it."""

    accuracy: float = Field(ge=0, le=100)
    std: float | None = Field(default=None, ge=0, le=100)
    features: int | None = Field(default=None, ge=1)
    chosen: str | None = None


class FigureConfig(Settings):
    """A figure of the rows beside it, or of its own descriptor and classifier."""

    kind: Literal[
        "sweep",
        "curves",
        "pca",
        "selection",
        "confusion",
        "dilation",
        "basis",
        "ranking",
        "feature-count",
        "conventions",
        "threshold",
    ]
    name: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,80}$")
    title: str = ""
    classes: int | None = Field(default=None, ge=1, le=64)
    subtract_mean: bool = False
    headline: bool = False
