"""Make `time_phrases.json` from Unicode's CLDR, as Babel ships it: `python -m crawler.parse.content.time_phrases`.

Babel needs seconds to load all its languages, so a crawl reads the table and never imports it.
"""

import json
import re
from pathlib import Path
from typing import Any

_UNITS = ("second", "minute", "hour", "day", "week", "month", "year")
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u061c]")


def table() -> dict[str, list[str]]:
    """Phrases in small letters, with `#` for a number: `past` like "vor # std.", and `spans` like "# min"."""
    from babel import Locale, localedata

    past: set[str] = set()
    future: set[str] = set()
    spans: set[str] = set()
    for name in localedata.locale_identifiers():
        if "_" in name and name not in ("zh_Hant", "sr_Latn", "pt_PT", "en_001", "en_AU", "en_CA"):
            continue
        data = Locale.parse(name)._data
        for unit in _UNITS:
            for width in ("", "-short", "-narrow"):
                field = data["date_fields"].get(unit + width, {})
                past |= _phrases(field.get("past", {}))
                future |= _phrases(field.get("future", {}))
            for forms in data["unit_patterns"].get(f"duration-{unit}", {}).values():
                spans |= _phrases(forms)
        # "Yesterday", and "the day before yesterday".
        days = data["date_fields"]["day"].get("relative", {})
        past |= _phrases({offset: word for offset, word in days.items() if int(offset) < 0})
    # A phrase that is a plain duration, or lies in the future, in any language may be a deadline.
    past = {phrase for phrase in past - future - spans if not phrase.startswith(("-", "\u2212"))}
    return {"past": sorted(past), "spans": sorted(phrase for phrase in spans if "#" in phrase)}


def _phrases(forms: Any) -> set[str]:
    texts = (text for text in forms.values() if isinstance(text, str))
    return {" ".join(_DIRECTION_MARKS.sub("", text).replace("{0}", "#").lower().split()).rstrip(".") for text in texts}


if __name__ == "__main__":
    Path(__file__).with_suffix(".json").write_text(json.dumps(table(), ensure_ascii=False) + "\n", "utf-8")
