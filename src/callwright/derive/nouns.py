"""The sorts of thing that parameters and requests name."""

from callwright.derive.english import wordset

ID_NOUNS = wordset("id identifier code number reference symbol ticker key token handle slug")
THING_NOUNS = wordset("""
    account address album app array article artist author board book booking brand campaign card
    category channel city company country course customer dataset device dictionary document domain
    email employee event file flight folder game genre hashtag hotel image ingredient invoice item
    link list matrix medication meeting movie numbers order package page parcel patient phrase
    player playlist podcast post postcode prescription product project recipe region repository
    reservation restaurant room sentence sequence server shipment show site song station stock store
    string subscription task team text ticket timestamp track transaction url user username vehicle
    video wallet website word zipcode
""") - {"page"}
OWNED = wordset("""
    account booking card device flight invoice order package parcel prescription project reservation
    shipment subscription ticket
""")
NAMES_A_NUMBER = wordset("phone card tracking registration serial plate account reference vat")
NEEDS_POINTING = wordset("symbol username hashtag")
PLACE_NOUNS = wordset("city location country state region place town area county destination")
TIME_NOUNS = wordset("date day time")
ORIGIN_NOUNS = wordset("origin pickup departure")
TEXT_NOUNS = wordset("sentence string text word phrase list array")
TARGET_NOUNS = wordset("language lang currency")
