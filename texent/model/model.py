"""The trained model."""

from __future__ import annotations  # inspect.signature must not evaluate the type-only import.

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from texent._utils.arrays import Array
from texent._utils.docstrings import insert_shared_parameters
from texent._utils.files import StrPath, expand_path
from texent._utils.parallel import limit_cores
from texent._utils.runtime import Runtime
from texent.descriptors.base import Concat
from texent.extraction.plan import ExtractionPlan
from texent.images.intensity import parse_intensity_range
from texent.images.readers import ReadOptions
from texent.learning.pipeline import FittedPipeline

if TYPE_CHECKING:
    from texent.model.prediction import Predictions


@dataclass(repr=False)
class Model:
    """A trained classifier or regressor, with everything that turns an image into its input.

    `texent.train` and `texent.load_model` return one. It can be pickled if the functions and
    estimators that it was trained with can.

    Attributes
    ----------
    classes : list of str
        The class names. The list is empty for regression.
    training : dict
        A description of the training data, as in the ``protocols`` of a results file.
    """

    plan: ExtractionPlan
    read_options: ReadOptions
    descriptor: Concat  # in expanded parts, so that a later default cannot change it
    pipeline: FittedPipeline
    classes: list[str]
    training: dict[str, Any]
    training_digests: Array  # 64 bits of the pixel digest of each training image

    def get_prediction_plan(self, intensity_range: str | None) -> ExtractionPlan:
        """Return the plan for new images, with `intensity_range` replacing the training range."""
        plan = replace(self.plan, pad=True)
        if intensity_range is None:
            return plan
        parse_intensity_range(intensity_range)
        return replace(plan, range=intensity_range, span=None)

    def _replace_read_options(self, alpha: str | None, mask_orientation: str | None) -> Model:
        """Return a model that reads ambiguous files with those of the options that are set."""
        options = self.read_options.replace(
            alpha=alpha or self.read_options.alpha,
            mask_orientation=mask_orientation or self.read_options.mask_orientation,
        )
        return replace(self, read_options=options)

    @insert_shared_parameters
    def predict(
        self,
        images: Any,
        *,
        groups: Any = None,
        false_alarm_rate: float = 0.05,
        coverage: float = 0.9,
        alpha: str | None = None,
        mask_orientation: str | None = None,
        range: str | None = None,
        skip_bad: bool = False,
        jobs: int | None = None,
        runtime: Runtime | None = None,
    ) -> Predictions:
        """Predict the class or value of each image.

        Parameters
        ----------
        {prediction}
        {read_options}
        {range}
        {skip_bad}
        {execution}

        Returns
        -------
        Predictions
        """
        from texent.model.prediction import PredictionOptions, predict_images

        options = PredictionOptions(
            false_alarm_rate=false_alarm_rate, coverage=coverage, range=range, skip_bad=skip_bad
        )
        model = self._replace_read_options(alpha, mask_orientation)
        with limit_cores(jobs):
            return predict_images(model, images, groups, options, runtime or Runtime())

    def save(self, path: StrPath) -> None:
        """Write the model to a file that `texent.load_model` reads without running code.

        Parameters
        ----------
        path : str or path-like
            An earlier model at this path is replaced; any other file is not.

        Raises
        ------
        TexentError
            If the model holds a function or estimator that no installed package registers.
        """
        from texent.model.serialization import save_model

        save_model(self, expand_path(path))

    def __repr__(self) -> str:
        output = f"{len(self.classes)} classes" if self.classes else "a numeric target"
        return f"<Model of {output} and {self.pipeline.feature_count} features>"
