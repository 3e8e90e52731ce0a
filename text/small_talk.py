"""Greetings, thanks and fillers: texts that state nothing."""

import re

from ebbtide.events.lazy import lazy_pattern
from ebbtide.text.wording import word_set
from ebbtide.text.words import STOP_WORDS

_LONGEST = 120
_FILLERS = STOP_WORDS | word_set(
    """hi hello hey heya yo morning afternoon evening night goodnight bye goodbye later soon see talk care take day
    thanks thank thx ty cheers welcome appreciate appreciated sorry oops pardon worries problem np lot much bunch
    ok okay k kk yes yeah yep yup nope nah sure right alright fine well indeed exactly totally absolutely agreed
    good great nice cool awesome amazing perfect excellent wonderful lovely brilliant sweet neat interesting
    sounds looks makes sense works got gotcha understood noted done go ahead continue going doing let try one
    lol lmao rofl omg wow oh ah aw um uh hm huh brb ttyl btw idk wait hang sec moment really anyway help helps
    helpful glad hear happy congrats congratulations luck dear everyone guys mind never today thing things"""
)
_NOISE = lazy_pattern(r"(a?h[aei])+h?|l(ol)+|h?m+|o+h+|a+h+|u+m+")
_DRAWN_OUT = lazy_pattern(r"(.)\1{2,}")


def is_small_talk(text: str) -> bool:
    return len(text) <= _LONGEST and all(
        _DRAWN_OUT.sub(r"\1", word) in _FILLERS or _NOISE.fullmatch(word) for word in re.findall(r"\w+", text.lower())
    )
