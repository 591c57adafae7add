from .fitting import column_types as column_types
from .fitting import learn as learn
from .fitting import refit as refit
