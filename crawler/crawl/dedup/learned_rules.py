"""Learning which query parameters make no difference, from pairs of URLs that were shown to be the same.

A rule is first learned for one path. Once a parameter has made no difference on several paths of one kind, such as a
blog's posts, one rule stands for all of that kind. Each kind learns and is refuted on its own, so what holds for
`/blog/{name}` is never assumed of `/shop/{name}`.
"""

import re

from crawler.crawl.scope.families import Families, holds
from crawler.parse import urls
from crawler.parse.url.families import SELECTS
from crawler.store.rows import Rule, RuleKind

PAIRS_NEEDED = 3  # for a kind of path, each on another path
VALUES_TRIED = 8  # each new value is checked until this many have been: `lang=en` says little of `lang=de`
_NUMBER = re.compile(r"(?<=/)[0-9]+(?=/|$)")
# The last segment that is no number, unless it is a program's name, or the section in `/item/{n}`.
_NAME = re.compile(r"(?:(?<=./)[^/.{]+(?=(?:\.html?|(?:/\{n\})*/?)$)|(?<=^/)[^/.{]+(?=(?:\.html?|/)?$))")


def state_of(rule: Rule) -> str:
    """A rule's state, in the word that reports use."""
    return "retired" if rule.retired_by else "active" if holds(rule) else "learning"


def _split(url: str) -> tuple[str, list[str]]:
    stem, _, query = url.partition("?")
    return stem, query.split("&") if query else []


def _name(pair: str) -> str:
    return pair.partition("=")[0]


def _value(pair: str) -> str:
    return pair.partition("=")[2][:64] or "="


def _is_untried(rule: Rule, pair: str) -> bool:
    tried = rule.tried.split("&")
    return len(tried) < VALUES_TRIED and _value(pair) not in tried


class Rules:
    """The learned canonical rules: for each path and parameter, whether the parameter can be dropped."""

    def __init__(self, families: Families) -> None:
        self._families = families

    def _stored(self, stem: str, path: str, name: str) -> Rule:
        key = urls.key_of(f"{urls.site_of(stem)} {path} {name}")
        return self._families.rule(key, RuleKind.CANONICAL, stem, path, PAIRS_NEEDED, name)

    def _rules(self, stem: str, pair: str) -> list[Rule]:
        """The rule for this path and then, if there can be one, the rule for its kind."""
        path, name = _NUMBER.sub("{n}", urls.target_of(stem)), _name(pair)
        kind = path if SELECTS.fullmatch(name) else _NAME.sub("{name}", path, count=1)
        return [self._stored(stem, each, name) for each in dict.fromkeys([path, kind])]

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
        """Tells whether the URL is skipped as a copy. It is not when its turn has come to check its rules."""
        dropped = self._dropped(url, plain)
        untried = any(_is_untried(rule, pair) for rule, pair in dropped)
        return self._families.skips(*(rule for rule, _ in dropped), doubted=untried)

    def confirm(self, url: str, target: str) -> None:
        """Learn from a URL that was shown to be the same as its target."""
        for rule, pair in self._dropped(url, target):
            rules = self._rules(_split(url)[0], pair)
            is_new_path = rule is rules[0] and not rule.pairs and not rule.retired_by
            for each in rules if is_new_path else [rule]:
                tried = each.tried.split("&") if each.tried else []
                each.tried = "&".join(list(dict.fromkeys([*tried, _value(pair)]))[:VALUES_TRIED])
                self._families.support(each)

    def refute(self, url: str, target: str) -> bool:
        """Retire, for good, what may have made the difference. Returns whether that was an active rule."""
        dropped = self._dropped(url, target)
        if any(rule.retired_by for rule, _ in dropped):
            return False
        doubted = [(rule, pair) for rule, pair in dropped if state_of(rule) != "active"]
        for _, pair in doubted or dropped:
            for rule in self._rules(_split(url)[0], pair):
                self._families.retire(rule, url)
        return bool(dropped) and not doubted

    def _dropped(self, url: str, target: str) -> list[tuple[Rule, str]]:
        """The parameters whose removal, and nothing else, makes `target` of `url`."""
        (stem, pairs), (target_stem, kept) = _split(url), _split(target)
        names = set(map(_name, kept))
        if stem != target_stem or sorted(pair for pair in pairs if _name(pair) in names) != sorted(kept):
            return []
        dropped = {_name(pair): pair for pair in pairs if _name(pair) not in names}
        return [(self._rule(stem, pair), pair) for pair in dropped.values()]
