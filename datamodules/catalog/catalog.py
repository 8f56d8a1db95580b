"""Everything known about DATA: its sets read, checked, joined and split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from unicodedata import normalize

from datamodules.catalog.drafts import report_drafts
from datamodules.catalog.sets import LabelledSet, read_set, require_classes
from datamodules.catalog.unlabelled import mostly_unlabelled
from datamodules.layout.data_yaml import Description, describe
from datamodules.readers.common.legend import BACKGROUND, is_background
from datamodules.samples.problems import BadFile, Findings, shorten
from datamodules.samples.sample import SPLITS, Sample
from datamodules.splitting.near_copies import find_links
from datamodules.splitting.splits import make_split, shares_for, sides_after, sides_of_related
from railnets.core.errors import existing, unknown
from railnets.detect.scene import SceneSpec

MAX_REGIONS = 254  # masks are 8-bit, and 255 means "ignore"


@dataclass
class Catalog:
    """What `read_catalog` gives. Look at `findings` before trusting the rest."""

    source: Path
    findings: Findings = field(default_factory=Findings)
    samples: list[Sample] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    regions: dict[str, int] = field(default_factory=dict)  # to mask values; the background first
    sides: dict[str, str] = field(default_factory=dict)  # picture digest to the split that we made
    held_out: bool = False  # whether a set without splits is scored whole

    def split(self, name: str) -> list[Sample]:
        """The samples of `train`, `val` or `test`."""
        return [sample for sample in self.samples if sample.split == name]

    def spec(self, image_size: int, tile_scale: float | None = None) -> SceneSpec:
        """What a detector that learns these classes needs to know."""
        regions, values = list(self.regions), list(self.regions.values())
        return SceneSpec(self.box_classes, regions, values, image_size, tile_scale)

    def keeping_to(self, earlier: dict[str, str]) -> Catalog:
        """With the split that railnets made brought into line with a model's `earlier` sides."""
        if all(earlier.get(digest, side) == side for digest, side in self.sides.items()):
            return self
        ours = [sample for sample in self.samples if sample.facts.digest in self.sides]
        sides = self.sides | sides_after(ours, earlier)
        samples = [replace(s, split=sides.get(s.facts.digest, s.split)) for s in self.samples]
        return replace(self, samples=samples, sides=sides)

    @property
    def test_split(self) -> str:
        """The split to score: `test`, or `val` where there is none."""
        return "test" if self.split("test") else "val"

    @property
    def box_classes(self) -> list[str]:
        """Those that are neither regions nor labels of whole pictures."""
        whole = {name for sample in self.samples for name in (sample.label, *sample.tags)}
        return [name for name in self.classes if name not in self.regions and name not in whole]


def _choose_regions(
    described: Description, sets: list[LabelledSet], findings: Findings
) -> dict[str, int]:
    classes = [name for one in sets for name in one.classes]
    regions = []
    for given in [described, *(one.described for one in sets)]:
        with findings.reading(given.file):
            for written in given.regions or []:
                name = given.rename.get(written, written)
                name = name if given is described else described.rename.get(name, name)
                if name in classes:
                    regions.append(name)
                elif not ({written, name} & {*given.drop, *described.drop} or findings.errors):
                    raise BadFile(f"in 'regions': {unknown('class', written, classes)}")
    regions = list(dict.fromkeys([*regions, *(name for one in sets for name in one.regions)]))
    if len(regions) > MAX_REGIONS:
        message = f"has over {MAX_REGIONS} region classes. Merge or drop some."
        findings.error(described.file, message)
    own = sets[0].mask_values
    values_fit = 0 in own.values() and all(0 <= value <= 255 for value in own.values())
    if len(sets) == 1 and own.keys() == set(regions) and values_fit:
        return dict(sorted(own.items(), key=lambda pair: pair[1]))
    # A set's own word for "everything else" is not the same thing in another set.
    zeros = [[n for n, v in one.mask_values.items() if v == 0 and is_background(n)] for one in sets]
    for one, zero in zip(sets, zeros, strict=True):
        one.relabel({}, zero)
    regions = [name for name in regions if name != BACKGROUND and [name] not in zeros]
    return {name: value for value, name in enumerate([BACKGROUND, *regions])} if regions else {}


def _mark_labelled(one: LabelledSet, catalog: Catalog, alone: bool) -> None:
    findings, file = catalog.findings, one.described.file
    present = {name for sample in one.samples for name in sample.objects()}
    absent = [name for name in one.classes if name not in present]
    labelled = frozenset(one.classes)
    if present and absent and not alone:
        labelled -= set(absent)
        lack = f"{shorten(str(file))} has no {' or '.join(absent)}"
        findings.notes.append(f"{lack}, so it does not count as labelling that.")
    for sample in one.samples:
        sample.labelled, sample.overhead = labelled, one.described.overhead

    shapes = [shape for sample in one.samples for shape in sample.shapes if not shape.crowd]
    plain = Counter(s.name for s in shapes if s.name in catalog.regions and s.outline is None)
    outlined = {shape.name for shape in shapes if shape.outline}
    for name, count in plain.items():
        if not alone and name not in outlined and name not in (one.described.regions or ()):
            message = f"has only boxes for '{name}', which is a region."
            findings.error(file, f"{message} Rename or drop it in this set.")
        else:
            message = f"{count} labels of the region '{name}' are boxes"
            findings.warn(file, f"{message}, and are filled as rectangles.")


def _hold_out_unseen(sets: list[LabelledSet], trained: dict[str, str], catalog: Catalog) -> None:
    """A set without splits, none of which a model has met, is all test pictures."""
    for one in sets:
        if not any(sample.split or sample.facts.digest in trained for sample in one.samples):
            catalog.held_out = True
            note = f"{one.described.root} has no splits, so all of it is scored."
            catalog.findings.notes.append(note)
            for sample in one.samples:
                sample.split = "test"


def _split(sets: list[LabelledSet], seed: int, trained: dict[str, str], catalog: Catalog) -> None:
    """Split each set that has no validation pictures, in line with the sets that have."""
    unsplit = [one for one in sets if all(sample.split != "val" for sample in one.samples)]
    placed = [sample for one in sets if one not in unsplit for sample in one.samples]
    for one in unsplit:
        pool = [sample for sample in one.samples if sample.split != "test"]
        if not pool:
            continue
        shares = shares_for(pool)
        if len(pool) < len(one.samples):
            kept = shares["train"] + shares["val"]
            shares = {split: shares[split] / kept for split in ("train", "val")}
        placed += [sample for sample in one.samples if sample.split == "test"]
        make_split(pool, shares, seed, sides_of_related(pool, placed) | trained, catalog.findings)
        placed += pool
        catalog.sides |= {sample.facts.digest: str(sample.split) for sample in pool}
        counts = Counter(sample.split for sample in pool)
        listed = ", ".join(f"{counts[split]} {split}" for split in shares)
        catalog.findings.notes.append(
            f"{shorten(str(one.described.root))} has no validation split, "
            f"so seed {seed} split it: {listed}."
        )


def _report_leaks(catalog: Catalog) -> None:
    samples, reported = catalog.samples, set()
    unavoidable = []  # in a split that railnets made, which the user cannot mend
    for link in find_links(samples):
        pair = samples[link.first], samples[link.second]
        earlier, later = sorted(pair, key=lambda sample: SPLITS.index(str(sample.split)))
        if earlier.split != later.split and later not in reported:
            reported.add(later)
            leak = (
                f"leakage: this {later.split} picture {link.reason} {shorten(earlier.name)} in "
                f"{earlier.split}, which flatters the scores."
            )
            if all(sample.facts.digest in catalog.sides for sample in pair):
                unavoidable.append((later.name, leak))
            else:
                catalog.findings.warn(later.name, f"{leak} Keep both in one split.")
    if unavoidable:
        name, leak = unavoidable[0]
        catalog.findings.warn(
            name,
            f"{leak} railnets made this split, and had to cut somewhere. "
            f"Pictures at the cuts: {len(unavoidable)}. "
            "For a fair score, test on footage from another day or place.",
        )


def _report_spellings(catalog: Catalog) -> None:
    spellings: dict[str, str] = {}
    for name in catalog.classes:
        first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            catalog.findings.warn(
                catalog.source,
                f"has both '{first}' and '{name}', which are learned as two classes. "
                "If they are one, merge them with 'rename:' in a data.yaml.",
            )


def _report_gaps(catalog: Catalog) -> None:
    findings, source = catalog.findings, catalog.source
    present = {split: {n for s in catalog.split(split) for n in s.objects()} for split in SPLITS}
    if catalog.split("test") and not present["test"]:
        findings.warn(source, "nothing is labelled in the test split, so it cannot be scored.")
    for split, use in (("train", "learned"), ("val", "scored")):
        absent = " or ".join(name for name in catalog.classes if name not in present[split])
        if not catalog.split(split):
            advice = "Add more, and more varied, pictures."
            findings.error(source, f"has no pictures for the {split} split. {advice}")
        elif not present[split]:
            findings.error(source, f"has nothing labelled in the {split} split. Label it.")
        elif absent:
            findings.warn(source, f"the {split} split has no {absent}, so that cannot be {use}.")
    for message in mostly_unlabelled(catalog.samples, catalog.box_classes):
        findings.warn(source, message)


def _gather(catalog: Catalog, trained: dict[str, str] | None, regions: Sequence[str]) -> None:
    findings, described = catalog.findings, describe(catalog.source)
    sets = []
    for member in described.sets or [described]:
        with findings.reading(member.file):
            sets.append(read_set(member, findings))
    if not sets:
        return
    if described.sets:
        require_classes(described, [name for one in sets for name in one.classes], findings)
        for one in sets:
            one.relabel(described.rename, described.drop)
    if regions and described.regions is None:
        present = {name for one in sets for name in one.classes}
        described = replace(described, regions=[name for name in regions if name in present])
    catalog.regions = _choose_regions(described, sets, findings)
    catalog.classes = list(dict.fromkeys(name for one in sets for name in one.classes))
    for one in sets:
        _mark_labelled(one, catalog, alone=len(sets) == 1)
        catalog.samples += one.samples
    if trained is not None:
        _hold_out_unseen(sets, trained, catalog)
    _split(sets, described.split_seed, trained or {}, catalog)
    _report_spellings(catalog)
    _report_leaks(catalog)
    report_drafts(catalog.samples, catalog.findings)


def read_catalog(
    data: str | Path, trained: dict[str, str] | None = None, regions: Sequence[str] = ()
) -> Catalog:
    """Never raises for a fault in the data: those are in `findings`.

    To score a model, pass the sides that its pictures had as `trained`. A split that is made
    keeps to them, and the data need not be fit to train on. `regions` stand in where the
    set lists none.
    """
    catalog = Catalog(existing(data))
    with catalog.findings.reading(catalog.source):
        _gather(catalog, trained, regions)
    if trained is None and not catalog.findings.errors:
        _report_gaps(catalog)
    return catalog
