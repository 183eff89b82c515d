from .mixture import Mixture as Mixture
from .modes import find_map as find_map
from .modes import find_modes as find_modes
from .priors import PriorError as PriorError
from .sampling import Effort as Effort
from .sampling import sample as sample
from .search import Search as Search
from .trace import to_datatree as to_datatree
