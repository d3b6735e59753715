"""How a mask's name follows from its image's, as a rule that people can read and write."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath

from napari_skinseg.errors import SkinsegError
from napari_skinseg.formats.masks.naming import bare_name

NAME = "{name}"
ANNOTATOR = "{annotator}"

_PARTS = {NAME: r"(?P<name>[^/]+?)", ANNOTATOR: r"(?P<annotator>[^/]+?)", "*": r"[^/]*"}


@dataclass(frozen=True)
class Rule:
    """Patterns for two names without their endings, in which `{name}` is what the two share.

    `{annotator}` is whose mask it is, `*` is anything, and `/` comes after a folder's name.
    """

    mask: str = NAME
    image: str = NAME

    @classmethod
    def parse(cls, text: str) -> Rule:
        """From MASK or IMAGE=MASK."""
        image, _, mask = text.replace("\\", "/").rpartition("=")
        rule = cls(
            bare_name(mask.strip(), fold=False), bare_name(image.strip(), fold=False) or NAME
        )
        for pattern in (rule.image, rule.mask):
            others = re.sub(r"\{name\}|\{annotator\}", "", pattern)
            repeats = pattern.count(NAME) != 1 or pattern.count(ANNOTATOR) > 1
            if repeats or "{" in others or pattern.count("*") > 3:
                raise SkinsegError(
                    f"The naming rule '{text}' is not understood. Write it like {NAME}_mask,"
                    f" {ANNOTATOR}/{NAME} or scan_{NAME}=outline_{NAME}."
                )
        return rule

    def __str__(self) -> str:
        return self.mask if self.image == NAME else f"{self.image}={self.mask}"


def match(pattern: str, stem: str, path: PurePath) -> re.Match[str] | None:
    depth = pattern.count("/")
    return _compiled(pattern).fullmatch("/".join([*path.parts[-1 - depth : -1], stem]))


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = re.split(r"(\{name\}|\{annotator\}|\*)", pattern)
    return re.compile("".join(_PARTS.get(each, re.escape(each)) for each in pieces), re.IGNORECASE)
