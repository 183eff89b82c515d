from .mixture import Mixture as Mixture
from .modes import find_map as find_map
from .modes import find_modes as find_modes
from .optima import maxima as maxima
from .priors import PriorError as PriorError
from .sampling import Effort as Effort
from .sampling import sample as sample
from .trace import to_datatree as to_datatree
