"""Guessing from its name which case a mask belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from napari_skinseg.formats.cubes.references import stem_of
from napari_skinseg.formats.masks.naming import MASK_WORDS, bare_name, label_named
from napari_skinseg.formats.masks.readers import MASK_FORMATS, ending_of
from napari_skinseg.formats.masks.stored import MaskFile
from napari_skinseg.formats.text import folded, words
from napari_skinseg.imaging.classes import LESION, NAMES
from napari_skinseg.intake.case_names import CaseNames, home_of
from napari_skinseg.intake.naming_rules import ANNOTATOR, NAME, Rule, match

_ROLE = (
    r"(?:rater|reader|annotator|expert|observer|doctor|clinician|dermatologist|grader)"
    r"[ _-]?(?:\d+|[^\W\d_]+)"
)
_ANNOTATOR = re.compile(rf"(?<![^\W_])({_ROLE}|(?:a|r|ann|dr)\d+)(?![^\W_])", re.IGNORECASE)
_ANNOTATORS_FOLDER = re.compile(rf"(?:.*[ _-])?{_ROLE}", re.IGNORECASE)
_TOKEN = re.compile(r"[A-Z]?[a-z]+|[^\W\d_a-z]+(?![a-z])|[^\W\d_]+|\d+")
# A name's first or last word, and all that stands before or after its numbers.
_PREFIXES = (r"^[^\W\d_]+[\W_]+", r"^\D+(?=\d)")
_SUFFIXES = (r"[\W_]+([^\W\d_]+|0000)$", r"(?<=\d)[\W_]\D+$")
_OTHER_SUBJECTS = {"hair", "hairs", "ruler", "fov", "artifact", "artifacts", "artefact",
                   "artefacts", "attribute", "attributes", "superpixels", "vignette", "bubble",
                   "bubbles", "ink"}  # fmt: skip
_BY_FOLDER = f"{NAME}/*"


class Claim(NamedTuple):
    """The cases that a mask may belong to, whose mask it is, and the rule that says so."""

    owners: list[str]
    annotator: str | None = None
    rule: Rule | None = None
    is_sure: bool = True


class _Way(NamedTuple):
    """The part of the `image`'s name that a mask's repeats, and the `extra` words that it may add.

    None allows any words that do not make it the mask of something else.
    """

    find: Callable[[str, Sequence[str]], list[str]]
    image: str
    extra: set[str] | None


def pair_masks(
    cases: CaseNames, masks: Sequence[MaskFile], rule: str | None
) -> dict[MaskFile, Claim]:
    """A mask inside a cube's file is that cube's. The others go by `rule`, or else by a guess."""
    holders = {path: key for key, path in cases.paths.items()}
    claims = {
        mask: Claim([holders[mask.path]]) for mask in masks if mask.part and mask.path in holders
    }
    rest = [mask for mask in masks if mask.path not in holders]
    if rule:
        return claims | _apply(Rule.parse(rule), cases, rest)
    ways = _ways(cases) if rest else []
    claims |= {mask: claim for mask in rest if (claim := _guess(ways, mask))}
    claims = _without_chance(claims, min(len(cases.paths), len(masks)))
    # The masks of a single annotator are those of whoever adds them.
    if len({claim.annotator for claim in claims.values()}) == 1:
        return {mask: claim._replace(annotator=None) for mask, claim in claims.items()}
    return claims


def doubts_by_name(
    cases: CaseNames, masks: Sequence[MaskFile], claims: dict[MaskFile, Claim]
) -> dict[MaskFile, str]:
    """Why a mask may not belong to the case that its name gives, in words that follow "that"."""
    folders = {path.parent for path in cases.paths.values()}
    with_images = folders.union(*(folder.parents for folder in folders))
    is_shifted = len(claims) < len(masks) and _are_one_off(
        _numbers(list(map(named_path, masks))), _numbers(list(cases.paths.values()))
    )
    doubts = {}
    for mask, claim in claims.items():
        image = cases.paths[claim.owners[0]]
        home = next((each for each in mask.path.parents[:2] if each in with_images), None)
        if subjects := _OTHER_SUBJECTS & (_last_words(mask.path) - _last_words(image)):
            doubts[mask] = f"may outline something else, going by the word '{min(subjects)}'"
        elif home is not None and not image.is_relative_to(home):
            doubts[mask] = "may belong with the pictures in another folder"
        elif is_shifted:
            doubts[mask] = "may be numbered one off from the pictures"
    return doubts


def named_path(mask: MaskFile) -> Path:
    """The path whose name pairs: that of the image, if a file outlines many."""
    if mask.part and ending_of(mask.path) in MASK_FORMATS:
        return Path(mask.part.replace("\\", "/"))
    return mask.path


def _apply(rule: Rule, cases: CaseNames, masks: Sequence[MaskFile]) -> dict[MaskFile, Claim]:
    cases = cases if rule.image == NAME else _renamed(cases, rule.image)
    claims = {}
    for mask in masks:
        path = named_path(mask)
        found = match(rule.mask, bare_name(stem_of(path), fold=False), path)
        if found and (owners := cases.matching(folded(found["name"]), path.parts[:-1])):
            claims[mask] = Claim(owners, found.groupdict().get("annotator"), rule)
    return claims


def _renamed(cases: CaseNames, pattern: str) -> CaseNames:
    matches = {key: match(pattern, stem, cases.paths[key]) for key, stem in cases.stems.items()}
    return CaseNames(cases.paths, stems={key: at["name"] for key, at in matches.items() if at})


def _ways(cases: CaseNames) -> list[_Way]:
    """Surest first. A mask may leave out what most images' names start or end with."""

    def commonest(patterns: Sequence[str]) -> dict[str, None]:
        found = (
            filter(None, map(re.compile(each).search, cases.stems.values())) for each in patterns
        )
        counts = (Counter(at[0] for at in matches).most_common(1) for matches in found)
        return dict.fromkeys(["", *(text for top in counts for text, _ in top)])

    patterns = [
        start + NAME + end for start in commonest(_PREFIXES) for end in commonest(_SUFFIXES)
    ]
    shortened = [
        _Way(_renamed(cases, each).matching, each, MASK_WORDS | {*words(each.replace(NAME, " "))})
        for each in patterns[1:]
    ]
    usual = [_Way(cases.matching, NAME, MASK_WORDS), _Way(cases.in_folder, _BY_FOLDER, MASK_WORDS)]
    return [*usual, *shortened, _Way(cases.matching, NAME, None)]


def _guess(ways: list[_Way], mask: MaskFile) -> Claim | None:
    """Take the first way in which a part of the mask's name, or its folder, names a case."""
    path = named_path(mask)
    stem = bare_name(stem_of(path), fold=False)
    splits = list(_splits(stem))
    for find, image, extra in ways:
        by_home = [("", home_of(path), f"/{stem}")] if image == _BY_FOLDER else []
        for prefix, name, suffix in splits + by_home:
            if not (owners := find(folded(name), path.parts[:-1])):
                continue
            annotator, pattern = _annotator(path, prefix, suffix)
            added = pattern.replace(f"{ANNOTATOR}/", "").partition(ANNOTATOR)[0].replace(NAME, " ")
            if extra is None and _is_of_something_else(name, suffix, added):
                return None
            if extra is None or extra.issuperset(words(added)):
                return Claim(owners, annotator, Rule(pattern, image), extra is MASK_WORDS)
    return None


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


def _annotator(path: Path, prefix: str, suffix: str) -> tuple[str | None, str]:
    """Who drew a mask, if its name or folder says, and the pattern of its name."""
    if found := _ANNOTATOR.search(suffix):
        more = suffix[found.end() :]
        rest = more if MASK_WORDS.issuperset(words(more)) else f"{more[0]}*"
        return found[1], f"{prefix}{NAME}{suffix[: found.start()]}{ANNOTATOR}{rest}"
    if _ANNOTATORS_FOLDER.fullmatch(path.parent.name):
        return path.parent.name, f"{ANNOTATOR}/{prefix}{NAME}{suffix}"
    return None, f"{prefix}{NAME}{suffix}"


def _is_of_something_else(name: str, suffix: str, added: str) -> bool:
    """Whether it is named for another class, or the name runs on, as 12 does in 12b."""
    runs_on = name[-1].isdigit() and suffix[:1].isalpha()
    return runs_on or label_named(added, NAMES) not in (None, LESION)


def _without_chance(claims: dict[MaskFile, Claim], possible: int) -> dict[MaskFile, Claim]:
    """Believe an unusual rule only if it pairs half of the files, among cases that have no mask.

    One that holds for a few is chance, as when IMG_1_2 is not here and its mask would go to IMG_1.
    """
    taken = {owner for claim in claims.values() if claim.is_sure for owner in claim.owners}
    unusual: dict[str, dict[MaskFile, Claim]] = defaultdict(dict)
    for mask, claim in claims.items():
        if not claim.is_sure and len(claim.owners) == 1 and claim.owners[0] not in taken:
            unusual[folded(str(claim.rule))][mask] = claim
    believed = {mask: claim for mask, claim in claims.items() if claim.is_sure}
    for rule, found in unusual.items():
        paired = len({claim.owners[0] for claim in found.values()})
        if 2 * paired >= possible and paired >= (2 if re.search(r"\d", rule) else 1):
            believed |= found
    return believed


def _last_words(path: Path) -> set[str]:
    return {*words(path.parent.name), *words(stem_of(path))}


def _are_one_off(masks: set[int], images: set[int]) -> bool:
    """Whether none would be left over if one of the two were counted from 0."""
    return bool(masks) and any(masks == {number + step for number in images} for step in (-1, 1))


def _numbers(paths: Sequence[Path]) -> set[int]:
    return {int(found[-1]) for path in paths if (found := re.findall(r"\d+", stem_of(path)))}
