"""The UTC offsets of zone abbreviations: a fixed table, independent of the machine's tzdata."""

# Of the abbreviations that several zones share, these have one meaning in practice, or in RFC 2822.
_ABBREVIATIONS_BY_HOURS = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "MDT",
    -5: "EST CDT COT PET",
    -4: "EDT",
    -3.5: "NST",
    -3: "ADT ART BRT",
    -2.5: "NDT",
    -2: "BRST",
    0: "Z UT UTC GMT WET ETC/UTC",
    1: "BST CET MET MEZ WAT WEST",
    2: "CAT CEST EET MEST MESZ SAST",
    3: "EAT EEST IDT MSK TRT",
    5: "PKT",
    5.75: "NPT",
    7: "ICT WIB",
    8: "AWST HKT MYT PHT SGT WITA",
    9: "JST KST WIT",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
OFFSET_MINUTES = {"": 0} | {
    abbreviation: round(60 * hours)
    for hours, abbreviations in _ABBREVIATIONS_BY_HOURS.items()
    for abbreviation in abbreviations.split()
}
NORTH_AMERICAN_ZONES = frozenset(["ADT", "EST", "EDT", "CDT", "MST", "MDT", "PST", "PDT"])
# These apply only to a column that also has one of the NORTH_AMERICAN_ZONES.
NORTH_AMERICAN_OFFSET_MINUTES = {"AST": -240, "CST": -360}
AMBIGUOUS_ZONES = {
    "AST": "Atlantic or Arabia Standard Time",
    "CST": "Central or China Standard Time",
    "GST": "Gulf or South Georgia time",
    "IST": "India, Irish or Israel Standard Time",
    "SST": "Samoa or Singapore Standard Time",
}
