"""All that a family must state on PyMC's side."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from bayes.arrays import Array, Tensor
from bayes.priors import Prior


class Family(ABC):
    """A component's priors and distribution. Coordinates, fixed values, starts and the mixture follow from them.

    class WeibullTwin(bayes.Family):
        def priors(self, x):
            return {
                "shape": bayes.Prior(pm.LogNormal, mu=0, sigma=1),
                "scale": bayes.Prior(pm.LogNormal, mu=np.log(np.median(x)), sigma=2),
            }

        def component(self, shape, scale):
            return pm.Weibull.dist(shape, scale)
    """

    @abstractmethod
    def priors(self, x: Array) -> dict[str, Prior]:
        """The default prior of each parameter of one component, scaled to the data so that units change nothing.

        `x` is (observations,), or (observations, columns) for several columns. A row with a count is repeated.
        """

    @property
    @abstractmethod
    def component(self) -> Callable[..., Tensor]:
        """A method from the parameters, by name, to a PyMC distribution made with `.dist`.

        Each parameter is a tensor that holds many components along its leading axes.
        """
