"""The model families. Recipes and checkpoints name a family, never a class to import."""

import pkgutil
from typing import Any, Literal

from railnets.errors import unknown

_CLASSIFIER = {
    "predictor": "railnets.classify.predictor:ClassPredictor",
    "evaluation": "railnets.classify.evaluation:ClassEvaluation",
}
_FAMILIES = {
    "hdta": {
        "module": "railnets.hdta.module:HDTAModule",
        "network": "railnets.hdta.network:from_card",
        "predictor": "railnets.hdta.predictor:ScenePredictor",
        "evaluation": "railnets.hdta.evaluation:SceneEvaluation",
    },
    "isvm": {"module": "railnets.isvm.module:ISVMModule", **_CLASSIFIER},
    "ppe": {
        "module": "railnets.ppe.module:PPEModule",
        "network": "railnets.ppe.network:from_card",
        **_CLASSIFIER,
    },
    "fewshot": {"module": "railnets.fewshot.module:FewShotModule", **_CLASSIFIER},
    "markers": {
        "module": "railnets.markers.module:MarkerModule",
        "network": "railnets.markers.network:from_card",
        "predictor": "railnets.markers.predictor:MarkerPredictor",
        "evaluation": "railnets.markers.evaluation:MarkerEvaluation",
    },
    "markers-paper": {
        "module": "railnets.markers.paper:HoughModule",
        "predictor": "railnets.markers.predictor:HoughPredictor",
        "evaluation": "railnets.markers.evaluation:MarkerEvaluation",
    },
}


def find(family: str, part: Literal["module", "predictor", "evaluation"]) -> Any:
    if family not in _FAMILIES:
        raise unknown("model family", family, _FAMILIES)
    return pkgutil.resolve_name(_FAMILIES[family][part])


def network_builder(family: str) -> Any:
    """Where a family has one: a function from a card to its network, which spares prediction the
    seconds that importing Lightning takes."""
    name = _FAMILIES.get(family, {}).get("network")
    return name and pkgutil.resolve_name(name)
