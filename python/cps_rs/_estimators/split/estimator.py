"""The estimator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal

from numpy.typing import ArrayLike
from sklearn.utils import Tags, get_tags

from ..._types import Bounds, Seed, public
from ..calibration import CalibratedSystem
from ..parts import Recipe
from .outputs import Output
from .recipe import SplitRecipe


@public
class SplitCPS(CalibratedSystem):
    """Calibrated distributions from any model, fitted or not, whatever it predicts.

    Some rows, drawn at random, are *calibration rows*. Where their labels fell within the model's
    predictions tells where a new label will fall. The other rows, ``tuning_indices_``, train the
    model. ``partial_fit`` and ``predict_online`` add calibration rows; on an unfitted model that
    must learn something, the first 100 rows are its tuning rows.

    Parameters
    ----------
    estimator : regressor, list of regressors, function or Precomputed, optional
        Gets X untouched. A list gives one column of the output each. A function of X,
        `Precomputed` and a ``FrozenEstimator`` count as prefit. By default, our own trees, which
        take any table.
    output : {"point", "mean_std", "mean_variance", "quantiles", "samples", "distribution"}
        What the model gives for a row: one number; a mean and a standard deviation; a mean and a
        variance; a quantile for each of `levels`, which may cross; any number of draws; or an
        object with SciPy's ``ppf``.
    levels : list of float, optional
        The levels of the quantiles, between 0 and 1. Only for ``output="quantiles"``.
    response_method : str
        The method that gives the output, such as ``"pred_dist"``.
    response_params : dict, optional
        Its keywords, such as ``{"return_std": True}``.
    scale : "auto", None, regressor, function or Precomputed
        For a point output, the size of each row's error. A regressor is trained on out-of-fold
        absolute errors. Anything that counts as prefit is used as it is, and must be positive.
        "auto" learns a forest, unless the estimator is prefit. None is a constant.
    bins : int, column name, list of names or function, optional
        A number of bins of the prediction, or what gives each row of X its bin. The guarantee then
        holds within each. A bin never seen is not ``informative``.
    within : column name or list of names, optional
        Columns whose values are groups, which may overlap. Intervals then cover at least as stated
        in every group of each column. The other answers do not use it.
    bounds : pair, optional
        ``(lower, upper)``, either of them None. Distributions are clipped to them, and a label
        outside is refused.
    prefit : bool
        Whether the estimator is already fitted, on rows other than these. A copy of it is kept.
    calibration_size : "auto", float or int
        The share, or the number, of rows that are ranked when anything is trained. "auto" is a
        quarter, and at least enough for a finite interval: at 90% from 24 rows, at 95% from 200,
        and at 99% from 2,000. Rare groups of `within` or of named bins raise it up to a half.
    likelihood_ratio : function, optional
        For each row of X, the density of objects in use over their density in training, up to a
        constant. The guarantee then holds for the objects in use.
    random_state : int, Generator or None
        Draws the tuning rows, and seeds regressors that have no seed.

    Attributes
    ----------
    estimator_ : regressor, or list of them
        The fitted model.
    scale_ : regressor, function or None
    bin_edges_ : array or None
    likelihood_ratio_ : function or None
        The ratio in use. It is None if ``X_target`` showed no shift.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> line = LinearRegression().fit([[0], [1]], [0, 1])
    >>> model = SplitCPS(line, prefit=True).fit([[1], [2], [3]], [0.5, 2.25, 4.0])
    >>> model.predict_distribution([[10]]).breakpoints()
    array([[ 9.5 , 10.25, 11.  ]])

    Quantiles that are too narrow: their 80% range held one label of three, so it widens.

    >>> from cps_rs import Precomputed
    >>> model = SplitCPS(Precomputed(), output="quantiles", levels=[0.1, 0.5, 0.9])
    >>> model = model.fit([[9, 10, 11], [18, 20, 22], [29, 30, 31]], [8, 20, 33])
    >>> model.predict_distribution([[48, 50, 52]]).breakpoints().round(2)
    array([[46., 50., 56.]])
    """

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True, "sample_weight": None}

    def __init__(
        self,
        estimator: Any = None,
        *,
        output: Output = "point",
        levels: ArrayLike | None = None,
        response_method: str = "predict",
        response_params: Mapping[str, Any] | None = None,
        scale: Any = "auto",
        bins: int | str | list[Any] | Callable[[Any], ArrayLike] | None = None,
        within: str | int | Sequence[Any] | None = None,
        bounds: Bounds = None,
        prefit: bool = False,
        calibration_size: Literal["auto"] | float = "auto",
        likelihood_ratio: Callable[[Any], ArrayLike] | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.output = output
        self.levels = levels
        self.response_method = response_method
        self.response_params = response_params
        self.scale = scale
        self.bins = bins
        self.within = within
        self.bounds = bounds
        self.prefit = prefit
        self.calibration_size = calibration_size
        self.likelihood_ratio = likelihood_ratio
        self.random_state = random_state

    def _recipe(self) -> Recipe:
        return SplitRecipe(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        # A model that is not fitted here need not suit the rows.
        tags.regressor_tags.poor_score = self.prefit is True or callable(self.estimator)
        return tags
