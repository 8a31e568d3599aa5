"""English words, by the part that they play in a claim. Nouns and verbs are in their base form.

The lists follow the commonest words of four models' long captions, of pictures on which nothing is measured.
"""

from capwap_plugins._tokens import word_set

PICTURE = word_set("image photo photograph picture shot snapshot scene view frame composition closeup close-up")
SETTINGS = PICTURE | word_set("backdrop background day weather")
"""A picture can be blurred and a day sunny, but that there is one is no claim."""

PLACES = word_set(
    """back backdrop background bottom center centre corner distance edge end foreground front left middle midground
    midst rear right side top"""
)

AMOUNTS = word_set(
    """abundance amount array assortment bit bunch cluster collection color colour combination couple dozen expanse
    group half handful kind lot majority mix mixture number pair part patch piece plenty portion presence range rest row
    section selection series set shape size sort total type variety"""
)
"""Before "of", these stand for what follows."""

ABSTRACT = word_set(
    """ability absence accent act action activity addition adventure aesthetic afternoon air ambiance ambience angle
    answer anticipation anyone anything appeal appearance approach area arrangement aspect athleticism atmosphere
    attempt attention attire balance beauty behavior behaviour blend bond calm caption care challenge chance character
    characteristic charm choice claim color colour comfort company companionship competition concentration condition
    configuration connection contemplation content context contrast curiosity day delight depth description design
    destination detail determination direction ease effect effort elegance element emotion emphasis energy enjoyment
    entertainment enthusiasm environment essence event everyone everything example excitement experience exploration
    expression fact feature feel feeling focus form freedom fun function gaze glimpse harmony help hint hue idea
    importance impression indoors outdoors information instruction interaction interest item journey joy layout leisure
    level life lighting location look love manner moment mood morning motion movement nature need nothing object
    occasion one opportunity option order organization other outing palette passion peace performance perspective place
    placement pleasure point pose position positioning possibility posture precision preparation presentation process
    progress prompt protection proximity purpose quality question reason relationship relaxation representation response
    role safety scale scheme sense serenity session setting setup shape simplicity situation size skill solitude
    something space speed spirit spot stance state statement story style subject success summary support surrounding
    surroundings task taste teamwork technique testament texture theme thing thrill time tone touch tranquility trip
    turn use vibe vicinity viewer warmth way weather while work world year"""
)
ABSTRACT_ENDINGS = ("ancy", "ness", "ility", "osity", "icity", "ivity", "nship", "dship", "ism")
PLACEHOLDERS = word_set("area item object space")
"""That there is one is no claim, but "a grassy area" and "three objects on a table" are."""
CONCRETE = word_set("business facility harness prism wilderness")
CONCRETE_IN_NAMES = word_set("area frame lot place range scale set space spot")
"""As in "parking lot" and "picture frame"."""
NAMED_BY_MODIFIER = word_set("environment piece scene setting")
"""A "kitchen scene" is a kitchen."""
COLOURS = word_set("beige black blue brown gray green grey pink purple red tan white yellow")
PERSONS = word_set("boy child girl guy kid individual lady man people person player woman")
CLOTHES = word_set(
    "cap coat costume dress gear hat helmet jacket jean outfit pant shirt short suit tie uniform wetsuit"
)

MASS = word_set(
    """art asphalt bacon beef bread broccoli cheese clothing coffee concrete cream daylight daytime debris dirt
    equipment foliage food fruit fur furniture gear graffiti grass gravel greenery ground hair hay ice juice lettuce
    luggage meat milk mud paper pasta pavement rain rice sand sauce smoke snow soccer soup sunlight tea terrain tennis
    text toast traffic vegetation water wine wood writing"""
)

OPINIONS = word_set(
    """adorable amazing amusing appealing appetizing artistic attractive awesome beautiful boring breathtaking bustling
    calm candid captivating casual charming cheerful classic comfortable convenient cosy cozy creative curious cute
    delicious delightful distinctive dramatic dynamic efficient elegant energetic engaging enjoyable everyday excellent
    exciting fancy fantastic fascinating festive fine focused friendly fun functional gentle good gorgeous graceful
    great handsome harmonious healthy hearty ideal idyllic important impressive interesting intimate intriguing inviting
    joyful leisurely lively lovely magnificent majestic memorable moody natural nice nostalgic peaceful perfect
    picturesque playful pleasant pleasing popular powerful pretty quaint quiet ready relaxed relaxing remarkable rich
    romantic scenic serene simple skilled sleek special splendid striking stunning stylish suitable superb tasty
    tranquil typical ugly unique unusual vibrant vivid welcoming whimsical wonderful"""
)
EMPTY_ADJECTIVES = word_set(
    """able actual additional adjacent apparent available central certain close different discernible distinct diverse
    due entire evident few first focal full further general identifiable immediate indicative last least likely main
    many more most much multiple nearby next noticeable numerous only other overall own particular possible potential
    present primary prominent reminiscent same second several significant similar single specific such third true
    various visible whole"""
)

GUESSING_VERBS = word_set(
    """accentuate add admire allow anticipate appreciate attempt attract complement contrast contribute convey create
    demonstrate dominate emphasise emphasize engage enhance enjoy ensure evoke exude feel focus give help highlight hint
    hope imply indicate intend invite know lend let like love make mean need offer prepare provide reflect remind
    represent resemble seek spend suggest symbolize think try wait want"""
)
"""They tell of minds and effects, which no picture settles."""
EMPTY_VERBS = word_set(
    """appear arrange be capture come depict display distribute do exist find get locate observe occupy place portray
    position present remain scatter see seem set show showcase situate spot spread view"""
)
HAVING_VERBS = word_set("consist contain feature have include")
HEDGES = word_set("apparently could likely may maybe might perhaps possibly presumably probably seemingly would")
EMPTY_PREPOSITIONS = word_set("about after as because before despite due during except for given including like than")
DIRECTIONS = word_set("down up backward backwards downhill indoors inside open outdoors outside together upside")

NAMES = word_set("hot_dog hot_dogs french_fries remote_control living_room teddy_bear potted_plant cutting_board")
"""Their first word is no attribute of their last."""
NOUNS = word_set("frisbee hydrant oven surfboard")
"""The parser often takes these for adjectives."""
