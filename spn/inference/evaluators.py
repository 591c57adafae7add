"""The evaluator of either kind of model."""

from spn.inference.evaluator import AnyEvaluator, Evaluator
from spn.model.graphical import AnyModel
from spn.model.network import Network


def evaluator_of(model: AnyModel) -> AnyEvaluator:
    if isinstance(model, Network):
        return Evaluator(model)
    from spn.inference.eliminator import Eliminator  # A network's first run should not wait for its imports.

    return Eliminator(model)
