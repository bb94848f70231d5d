import random

import pytest

from crawler.dataset.near_copies import are_near, bands_of, signature_of


@pytest.mark.parametrize(("space", "first"), [(" ", 0x400), ("", 0x4E00)], ids=["words", "chinese"])
def test_a_few_edits_leave_a_near_copy_and_many_do_not(space, first):
    chance = random.Random(1)
    for _ in range(30):
        words = [chr(first + chance.randrange(250)) for _ in range(400)]
        texts = (words, ["Printed", *words[:200], *words[203:]], words[:200] + words[:199:-1])
        original, edited, half = (signature_of(space.join(each)) for each in texts)
        assert are_near(original, edited) and set(bands_of(original)) & set(bands_of(edited))
        assert not are_near(original, half)


def test_texts_of_a_few_words_are_not_all_alike():
    assert not are_near(signature_of("Closed"), signature_of("Open today"))
