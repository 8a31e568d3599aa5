"""The words that CoreNLP 3.4.1's tokenizer treats specially, found by running it over word lists."""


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
# Each is cut in two after its third letter.
FUSED_WORDS = _words("cannot gimme gonna gotta lemme wanna")
WORDS_WITH_APOSTROPHE = _words(
    "'cause 'em 'n' 'til 'till c'mon dunkin' e'er ev'ry li'l nat'l nor'easter o'o ol' s'mores somethin'"
)
FILE_EXTENSIONS = _words(
    """bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl png ppt ps py sql
    tar txt wav x xml zip"""
)
