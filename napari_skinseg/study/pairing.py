"""Pairing masks with cases, by the naming rules that pair the most files."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.masks.naming import MASK_WORDS, bare_name, label_named
from napari_skinseg.formats.masks.readers import MASK_FORMATS, ending_of
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.text import folded, words
from napari_skinseg.imaging.classes import LESION, NAMES
from napari_skinseg.study.case_names import CaseNames, home_of
from napari_skinseg.study.naming_rules import ANNOTATOR, NAME, Rule, match

_ROLES = "rater|reader|annotator|expert|observer|doctor|clinician|dermatologist|grader"
_RATER = re.compile(
    rf"(?<![^\W_])((?:{_ROLES})[ _-]?(?:\d+|[^\W\d_]+)|(?:a|r|ann|dr)\d+)(?![^\W_])", re.IGNORECASE
)
_RATERS_FOLDER = re.compile(rf"(?:.*[ _-])?(?:{_ROLES})[ _-]?(?:\d+|[^\W\d_]+)", re.IGNORECASE)
_TOKEN = re.compile(r"[A-Z]?[a-z]+|[^\W\d_a-z]+(?![a-z])|[^\W\d_]+|\d+")
_LEARNT_FROM = 300


class Claim(NamedTuple):
    """The cases that a mask may belong to, whose mask it is, and the rule that says so."""

    owners: list[str]
    annotator: str | None
    rule: Rule | None


@dataclass
class Pairing:
    """`masks` lists what was found for each case id and annotator; None is whoever adds them."""

    masks: dict[tuple[str, str | None], list[MaskFile]] = field(default_factory=dict)
    rules: Counter[Rule] = field(default_factory=Counter)
    ambiguous: dict[MaskFile, list[str]] = field(default_factory=dict)
    unmatched: list[MaskFile] = field(default_factory=list)


def pair_masks(cases: CaseNames, masks: Sequence[MaskFile], stated: Rule | None = None) -> Pairing:
    """Names that differ only by a word such as `mask` pair first. Rules for the rest are learnt."""
    holders = {path: key for key, path in cases.paths.items()}
    claims = {
        mask: Claim([holders[mask.path]], None, None)
        for mask in masks
        if mask.part and mask.path in holders
    }
    rest = [mask for mask in masks if mask.path not in holders]
    if stated:
        claims |= _apply(stated, cases, rest)
    else:
        claims |= {mask: claim for mask in rest if (claim := _usual_claim(cases, mask))}
        claims |= _learnt_claims(cases, [mask for mask in rest if mask not in claims], claims)
        # The masks of a single rater are those of whoever adds them.
        if len({claim.annotator for claim in claims.values()}) == 1:
            claims = {mask: claim._replace(annotator=None) for mask, claim in claims.items()}
    pairing = Pairing(unmatched=[mask for mask in rest if mask not in claims])
    for mask, (owners, annotator, rule) in claims.items():
        if len(owners) > 1:
            pairing.ambiguous[mask] = owners
            continue
        pairing.masks.setdefault((owners[0], annotator), []).append(mask)
        if rule:
            pairing.rules[rule] += 1
    return pairing


def rule_for_annotators(masks: Sequence[MaskFile]) -> str:
    """The rule that would take one case's several masks for those of several people."""
    if len({mask.path.parent for mask in masks}) == len(masks):
        return f"{ANNOTATOR}/{NAME}" if len({stem_of(m.path) for m in masks}) == 1 else f"{NAME}/*"
    return f"{NAME}_{ANNOTATOR}"


def named_path(mask: MaskFile) -> Path:
    """The path whose name pairs: that of the image, if a file outlines many."""
    if mask.part and ending_of(mask.path) in MASK_FORMATS:
        return Path(mask.part.replace("\\", "/"))
    return mask.path


def _stem(mask: MaskFile) -> str:
    return bare_name(stem_of(named_path(mask)), fold=False)


def _splits(stem: str) -> Iterator[tuple[str, str, str]]:
    """Each way to cut a name into a short prefix, whole words and a suffix; longest first."""
    tokens = list(_TOKEN.finditer(stem))
    starts = sorted({0, *(token.start() for token in tokens[:6])})
    # A name may end in a bracket or a dash, so it may also run up to the last gap before a word.
    gaps = {token.start() - 1 for token in tokens if not stem[token.start() - 1].isalnum()}
    ends = sorted({len(stem), *gaps, *(token.end() for token in tokens)})
    spans = [(start, end) for start in starts for end in ends if start < end]
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        yield stem[:start], stem[start:end], stem[end:]


def _only_says_mask(text: str) -> bool:
    return MASK_WORDS.issuperset(words(text))


def _usual_claim(cases: CaseNames, mask: MaskFile) -> Claim | None:
    """Pair a mask that is named after a case or its folder, plus only mask words and a rater."""
    path = named_path(mask)
    stem = _stem(mask)
    folders = path.parts[:-1]
    by_folder = path.parent.name if _RATERS_FOLDER.fullmatch(path.parent.name) else None
    for find in (cases.matching, cases.in_folder):
        for prefix, name, suffix in _splits(stem):
            rater = _RATER.search(suffix)
            before_rater = suffix[: rater.start()] if rater else suffix
            if _only_says_mask(f"{prefix} {before_rater}") and (
                owners := find(folded(name), folders)
            ):
                pattern = f"{prefix}{NAME}{before_rater}"
                if rater:
                    more = suffix[rater.end() :]
                    pattern += ANNOTATOR + (more if _only_says_mask(more) else f"{more[0]}*")
                elif by_folder:
                    pattern = f"{ANNOTATOR}/{pattern}"
                image = NAME if find == cases.matching else f"{NAME}/*"
                return Claim(owners, rater[1] if rater else by_folder, Rule(pattern, image))
    rater = _RATER.search(stem)
    if _only_says_mask(_RATER.sub("", stem)) and (
        owners := cases.in_folder(home_of(path), folders)
    ):
        pattern = f"{NAME}/{_RATER.sub(ANNOTATOR, stem, 1)}"
        return Claim(owners, rater[1] if rater else None, Rule(pattern, f"{NAME}/*"))
    return None


def _apply(rule: Rule, cases: CaseNames, masks: Sequence[MaskFile]) -> dict[MaskFile, Claim]:
    if rule.image != NAME:
        cases = _renamed(cases, rule.image)
    claims = {}
    for mask in masks:
        path = named_path(mask)
        found = match(rule.mask, _stem(mask), path)
        if found and (owners := cases.matching(folded(found["name"]), path.parts[:-1])):
            claims[mask] = Claim(owners, found.groupdict().get("annotator"), rule)
    return claims


def _renamed(cases: CaseNames, pattern: str) -> CaseNames:
    matches = {key: match(pattern, stem, cases.paths[key]) for key, stem in cases.stems.items()}
    stems = {key: folded(found["name"]) for key, found in matches.items() if found}
    return CaseNames(cases.paths, stems=stems)


def _learnt_claims(
    cases: CaseNames, masks: list[MaskFile], earlier: dict[MaskFile, Claim]
) -> dict[MaskFile, Claim]:
    """Pair masks by the rules, learnt from their names, that hold for half of the files or more.

    A rule that holds for only a few is chance, as when IMG_1_2 is not here and its mask would go
    to IMG_1.
    """
    taken = {owner for claim in earlier.values() for owner in claim.owners}
    if not masks or len(taken) == len(cases.paths):
        return {}
    possible = min(len(cases.paths), len(masks) + len(earlier))
    scored = []
    for rule in _candidates(cases, masks):
        claims = {
            mask: claim
            for mask, claim in _apply(rule, cases, masks).items()
            if len(claim.owners) == 1 and claim.owners[0] not in taken
        }
        paired = len({claim.owners[0] for claim in claims.values()})
        fewest = 2 if re.search(r"\d", rule.mask) else 1
        if 2 * paired >= possible and paired >= fewest:
            scored.append((paired, claims))
    learnt: dict[MaskFile, Claim] = {}
    # Where two rules give a case different masks, both stay, so that it is refused as ambiguous.
    for _, claims in sorted(scored, key=lambda each: -each[0]):
        learnt = claims | learnt
    return learnt


def _candidates(cases: CaseNames, masks: list[MaskFile]) -> list[Rule]:
    """The commonest ways in which the masks' names contain the cases' names, or a part of them."""
    counts = Counter[Rule]()
    sample = masks[:: max(1, len(masks) // _LEARNT_FROM)]
    for image in _image_patterns(cases):
        renamed = cases if image == NAME else _renamed(cases, image)
        for mask in sample:
            for prefix, name, suffix in _splits(_stem(mask)):
                affixes = f"{prefix} {suffix}"
                # nevus_1 is not the image of melanoma_1_mask.
                if (image == NAME or _only_says_mask(affixes)) and renamed.matching(folded(name)):
                    if label_named(affixes, NAMES) in (None, LESION) and not _is_cut(name, suffix):
                        counts[Rule(f"{prefix}{NAME}{suffix}", image)] += 1
                    break
    return [rule for rule, _ in counts.most_common(12) if "*" not in rule.mask]


def _is_cut(name: str, suffix: str) -> bool:
    """Whether a case's name runs on into a longer one, as 12 does in 12b."""
    return name[-1].isdigit() and suffix[:1].isalpha() and not _only_says_mask(suffix)


def _image_patterns(cases: CaseNames) -> list[str]:
    """The whole name, and the name without the words that most images start or end with."""
    stems = list(cases.stems.values())
    starts = defaultdict(list)
    ends = defaultdict(list)
    for stem in stems:
        tokens = words(stem) or [""]
        starts[tokens[0]].append(stem)
        ends[tokens[-1]].append(stem[::-1])
    start = os.path.commonprefix(max(starts.values(), key=len, default=[]))  # noqa: RUF071
    end = os.path.commonprefix(max(ends.values(), key=len, default=[]))[::-1]  # noqa: RUF071
    prefixes = [start[: gap.end()] for gap in re.finditer(r"[\W_]+|(?<=\D)(?=\d|$)", start)]
    suffixes = [end[gap.start() :] for gap in re.finditer(r"[\W_]+", end)]
    return [
        f"{prefix}{NAME}{suffix}"
        for prefix in dict.fromkeys(["", *prefixes[:3]])
        for suffix in ["", *suffixes[-3:]]
        if not re.search(r"\d", prefix + suffix) or suffix == "_0000"
    ]
