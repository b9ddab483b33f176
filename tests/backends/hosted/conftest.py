from tests.support.beaker_standin import beaker_service  # noqa: F401
from tests.support.tune_standin import tune_service  # noqa: F401
