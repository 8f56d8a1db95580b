"""How large the model sees things in training, so that `survey` can show it the same."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from datamodules.loading import source_scale
from datamodules.preview import spread
from datamodules.sample import Sample
from railnets.hdta.scene import SceneSpec
from railnets.survey.metadata import read_shot

_ASKED = 32  # pictures


def _own_gsd(sample: Sample) -> float | None:
    if (shot := read_shot(sample.path)).above_takeoff is None:
        return None
    from railnets.survey.ground import ground_of  # its libraries are slow to import

    return ground_of(shot).resolution


def with_resolution(spec: SceneSpec, samples: Sequence[Sample], gsd: float | None) -> SceneSpec:
    side = round(median(max(sample.facts[:2]) for sample in samples))
    asked = spread(sorted(samples, key=lambda sample: sample.facts.digest), _ASKED)
    known = [own / source_scale(s, spec) for s in asked if (own := gsd or _own_gsd(s))]
    return replace(
        spec, picture_side=side, gsd=median(known) if 2 * len(known) > len(asked) else None
    )
