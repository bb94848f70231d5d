"""Learning which query parameters make no difference, from pairs of URLs that were shown to be the same.

A rule is first learned for one path. Once a parameter has made no difference on several paths of one kind, such as a
blog's posts, one rule stands for all of that kind. Each kind learns and is refuted on its own, so what holds for
`/blog/{name}` is never assumed of `/shop/{name}`.
"""

import re

from cachetools import LRUCache

from crawler.parse import urls
from crawler.store.rows import Rule
from crawler.store.store import Store

PAIRS_NEEDED = 3  # for a kind of path, each on another path
VALUES_TRIED = 8  # each new value is checked until this many have been: `lang=en` says little of `lang=de`
CHECK_EVERY = 25
_NUMBER = re.compile(r"(?<=/)[0-9]+(?=/|$)")
# The last segment that is no number, unless it is a program's name, or the section in `/item/{n}`.
_NAME = re.compile(r"(?:(?<=./)[^/.{]+(?=(?:\.html?|(?:/\{n\})*/?)$)|(?<=^/)[^/.{]+(?=(?:\.html?|/)?$))")
# Most pages ignore these, and a few are chosen by them. So one page says nothing of the next.
_SELECTS = re.compile(r"p|pg|page\w*|start|offset|id|q|s|query|search|lang\w*|locale", re.IGNORECASE)


def state_of(rule: Rule) -> str:
    return "retired" if rule.retired_by else "active" if rule.pairs >= PAIRS_NEEDED else "learning"


def _split(url: str) -> tuple[str, list[str]]:
    stem, _, query = url.partition("?")
    return stem, query.split("&") if query else []


def _name(pair: str) -> str:
    return pair.partition("=")[0]


def _value(pair: str) -> str:
    return pair.partition("=")[2][:64] or "="


class Rules:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: LRUCache[bytes, Rule] = LRUCache(20_000)

    def _stored(self, site: str, path: str, name: str) -> Rule:
        key = urls.key_of(f"{site} {path} {name}")
        rule = self._cache.get(key) or self._store.rule(key) or Rule(key, site, path, name)
        self._cache[key] = rule
        return rule

    def _rules(self, stem: str, pair: str) -> list[Rule]:
        """The rule for this path and then, if there can be one, the rule for its kind."""
        site, path, name = urls.site_of(stem), _NUMBER.sub("{n}", urls.target_of(stem)), _name(pair)
        kind = path if _SELECTS.fullmatch(name) else _NAME.sub("{name}", path, count=1)
        return [self._stored(site, each, name) for each in dict.fromkeys([path, kind])]

    def _rule(self, stem: str, pair: str) -> Rule:
        """The one that decides. A path's own counter-example outweighs its kind."""
        rules = self._rules(stem, pair)
        return rules[-1] if state_of(rules[-1]) == "active" and not rules[0].retired_by else rules[0]

    def plain(self, url: str) -> str | None:
        """The URL without the parameters of active rules, if it has any."""
        stem, pairs = _split(url)
        rules = [self._rule(stem, pair) for pair in pairs]
        kept = [pair for pair, rule in zip(pairs, rules, strict=True) if state_of(rule) != "active"]
        # With a rule half learned, the result would be one more copy.
        if len(kept) == len(pairs) or any(rule.pairs and state_of(rule) == "learning" for rule in rules):
            return None
        return f"{stem}?{'&'.join(kept)}" if kept else stem

    def may_skip(self, url: str, plain: str) -> bool:
        """False when it is this URL's turn to check its rules."""
        dropped, check = self._dropped(url, plain), False
        for rule, pair in dropped:
            rule.matched += 1
            tried = rule.tried.split("&")
            check |= rule.matched % CHECK_EVERY == 0 or (len(tried) < VALUES_TRIED and _value(pair) not in tried)
        for rule, _ in dropped:
            rule.skipped += not check
            self._store.put_rule(rule)
        return not check

    def confirm(self, url: str, target: str) -> None:
        for rule, pair in self._dropped(url, target):
            rules = self._rules(_split(url)[0], pair)
            is_new_path = rule is rules[0] and not rule.pairs and not rule.retired_by
            for each in rules if is_new_path else [rule]:
                tried = each.tried.split("&") if each.tried else []
                each.pairs += 1
                each.tried = "&".join(list(dict.fromkeys([*tried, _value(pair)]))[:VALUES_TRIED])
                self._store.put_rule(each)

    def refute(self, url: str, target: str) -> bool:
        """Retire, for good, what may have made the difference. Returns whether that was an active rule."""
        dropped = self._dropped(url, target)
        if any(rule.retired_by for rule, _ in dropped):
            return False
        doubted = [(rule, pair) for rule, pair in dropped if state_of(rule) != "active"]
        for _, pair in doubted or dropped:
            for rule in self._rules(_split(url)[0], pair):
                rule.retired_by = rule.retired_by or url
                self._store.put_rule(rule)
        return bool(dropped) and not doubted

    def _dropped(self, url: str, target: str) -> list[tuple[Rule, str]]:
        """The parameters whose removal, and nothing else, makes `target` of `url`."""
        (stem, pairs), (target_stem, kept) = _split(url), _split(target)
        names = set(map(_name, kept))
        if stem != target_stem or sorted(pair for pair in pairs if _name(pair) in names) != sorted(kept):
            return []
        dropped = {_name(pair): pair for pair in pairs if _name(pair) not in names}
        return [(self._rule(stem, pair), pair) for pair in dropped.values()]
