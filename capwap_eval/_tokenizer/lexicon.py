"""What the lexer knows: word lists, and the kinds of non-ASCII character."""

import functools
import re
import unicodedata

LETTER, MARK, DIGIT, SYMBOL = "é", "\x88", "0", "§"
APOSTROPHE, OPENING_QUOTE, OTHER_QUOTE, HYPHEN, UNKNOWN = "\x92", "\x91", "\x93", "\xad", "\x00"

_NAMED = {
    "\u2019": APOSTROPHE,
    **dict.fromkeys("\u2018\u201b", OPENING_QUOTE),
    **dict.fromkeys("“”«»\u2039\u203a", OTHER_QUOTE),
    **dict.fromkeys("\u2010\u2011", HYPHEN),
}
# What Java's tokenizer keeps as a token of its own. It drops other symbols, and all past U+FFFF: most emoji.
_SYMBOLS = (
    r"[\xa1-\xa9\xac\xae-\xb4\xb6-\xb9\xbc-\xbf\xd7\xf7\u060c\u061b\u061f\u0964\u0965\u2016\u2017\u201a\u201e-\u2023"
    r"\u2030-\u2038\u203b\u203e-\u2042\u2044\u2070\u2074-\u207e\u2080-\u208e\u20a0\u20a4\u20ac\u2100-\u214f"
    r"\u2153-\u215e\u2190-\u2bff\u3001\u3002\u3012\u30fb\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65"
    r"\uffe0\uffe1\uffe5\uffe6]"
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These keep their full stop, in any case.
TITLES = _words(
    """adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs elec ens ft gen
    gov govs hon insp invt jos lieut lt maj messrs mfg mlle mme mr mrs ms msgr mt mtg natl pfc ph pres prof profs pvt
    rep reps rev sen sens sfc sgt spc st ste supt supts treas vs wm"""
)
# So do these, which may end a sentence too: the stop then wins over a letter that follows it.
CLOSING_ABBREVIATIONS = _words(
    """al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec ed.d esq est etc ext
    feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn mo mon mont neb nev nov oct okla penn
    ph.d plc ppte ppty pte ptes pty ptys rd rt sep sept seq sq sr sys tel tenn thu thurs tue tues univ va vt wed wis
    wisc wyo"""
)
# Abbreviations only with a capital letter; otherwise they are ordinary words.
STATES = _words("ark az del ill la mass miss ore pa tex wash")
# Abbreviations only before a number.
NUMBER_LABELS = _words("art ca fig figs no nos op pp prop")
ABBREVIATIONS = TITLES | CLOSING_ABBREVIATIONS | STATES

# With a capital, these show that the single letter and stop before them ended a sentence.
SENTENCE_STARTERS = _words(
    """a about according additionally after an as at but earlier he her here however if in it last many more mr. ms.
    now once one other our she since so some such that the their then there these they this we what when while yet
    you"""
)
FUSED_WORDS = _words("cannot gimme gonna gotta lemme wanna")  # each is cut in two after its third letter
WORDS_WITH_APOSTROPHE = _words(
    "'cause 'em 'n' 'til 'till c'mon dunkin' e'er ev'ry li'l nat'l nor'easter o'o ol' s'mores somethin'"
)
FILE_EXTENSIONS = _words(
    """bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl png ppt ps py sql
    tar txt wav x xml zip"""
)


def outline(text: str) -> str:
    """One Latin-1 character stands in for each kind of non-ASCII one, so that the lexer's patterns compile quickly."""
    return text if text.isascii() else "".join(map(_stand_in, text))


@functools.lru_cache(maxsize=2**16)
def _stand_in(character: str) -> str:
    if character.isascii():
        return character
    if character > "\uffff" or "\ufe00" <= character <= "\ufe0f":  # the latter choose how an emoji is drawn
        return UNKNOWN
    category = unicodedata.category(character)
    kind = {"L": LETTER, "M": MARK}.get(category[0]) or (DIGIT if category == "Nd" else _NAMED.get(character))
    return kind or (SYMBOL if re.match(_SYMBOLS, character) else UNKNOWN)
