"""The ways in which a column of text can be typed values, each of which changes no value."""

from typing import NamedTuple

from headrace.core.names import literal
from headrace.engine import types
from headrace.engine.casts import is_plainly_kept
from headrace.engine.types import INTEGERS


class Reading(NamedTuple):
    type: str
    #: What every value must look like.
    pattern: str
    #: SQL that makes `{}` castable to the type.
    cleaned: str = "{}"
    #: The option that chooses it over a rival, and that option's value.
    convention: tuple[str, str] | None = None
    #: Whether a floating-point type may round a fraction, as it may once a column has that type.
    rounds: bool = False

    def value(self, text: str) -> str:
        return f"TRY_CAST({self.cleaned.replace('{}', text)} AS {self.type})"

    def holds(self, text: str) -> str:
        if self.pattern == _ANYTHING:
            return is_plainly_kept(text, self.type)
        matches = f"regexp_full_match({text}, {literal(self.pattern)})"
        kept = f" AND {self._is_kept(text)}" if self.type in _EXACT_DIGITS else ""
        return f"({matches} AND {self.value(text)} IS NOT NULL{kept})"

    def always_holds(self, text: str) -> str:
        """An aggregate. With FILTER, DuckDB's memory would grow as the square of their number."""
        return f"bool_and({text} IS NULL OR {self.holds(text)})"

    def _is_kept(self, text: str) -> str:
        """Whether the float, written with as many places, is the number that the text has."""
        number, value = self.cleaned.replace("{}", text), self.value(text)
        fraction = f"rtrim(split_part({number}, '.', 2), '0')"
        digits = f"ltrim(split_part({number}, '.', 1), '+-0') || '.' || {fraction}"
        written = f"printf('%#.' || length({fraction}) || 'f', abs({value})::DOUBLE)"
        exact, has_exponent = _EXACT_DIGITS[self.type], f"regexp_matches({text}, '[eE]')"
        is_shortest = f"TRY_CAST({value}::VARCHAR AS HUGEINT) = TRY_CAST({number} AS HUGEINT)"
        may_round = f"WHEN abs({value}) < 1e{exact} OR {is_shortest} THEN true "
        is_rounded = may_round if self.rounds else ""
        return (
            f"CASE WHEN strlen({text}) <= {exact} AND NOT {has_exponent} THEN true "
            f"WHEN TRY_CAST({text} AS {self.type})::VARCHAR = {text} THEN true "
            f"WHEN isinf({value}) THEN NOT regexp_matches({text}, '[0-9]') "
            f"WHEN {value} = 0 THEN NOT regexp_matches({text}, '^[^eE]*[1-9]') {is_rounded}"
            f"WHEN {has_exponent} THEN true "
            f"ELSE ltrim({written}, '0') = {digits} END"
        )


#: Every number of up to this many digits has a float of its own.
_EXACT_DIGITS = {"FLOAT": 6, "DOUBLE": types.DIGITS_OF_A_DOUBLE}
#: For a type whose texts only DuckDB knows.
_ANYTHING = "(?s).*"
_WHOLE = r"-?(0|[1-9]\d*)"
_MINUS = "\N{MINUS SIGN}"
#: What spreadsheets put between thousands, besides a point or a comma.
_GAPS = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}'"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d{1,6})?)?"
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?"
_NAMED_MONTH = r"(\d\d?[- ][A-Za-z]+[- ]|[A-Za-z]+ \d\d?, )\d{4}"
_NAMED_MONTH_FORMATS = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_ZONE = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"


def _numbers(mark: str, group: str) -> list[Reading]:
    point, convention = f"[{mark}]", ("decimal", mark)
    grouped = rf"[1-9]\d{{0,2}}([{group}{_GAPS}]\d{{3}}){{1,4}}"
    # With plain spaces and no decimals, it is as likely a phone number.
    spaced = rf"[1-9]\d{{0,2}}( \d{{3}}){{1,4}}{point}\d{{1,2}}"
    cleaned = f"translate({{}}, {literal(mark + _MINUS + group + _GAPS + ' ')}, '.-')"
    # A double tells 17 digits apart at most. Longer numbers are exact decimals or stay text.
    plain = "|".join(rf"[1-9]\d{{{n}}}({point}\d{{0,{16 - n}}}0*)?" for n in range(15))
    double = (
        rf"[-{_MINUS}]?({plain}|{grouped}({point}\d{{1,4}})?|{spaced}|0|0?{point}0*\d{{1,17}}0*"
        rf"|\d+{point}\d+[eE][-+]?\d+|\d+[eE][-+]\d+|(?i:nan|inf|infinity))"
    )
    return [
        Reading("BIGINT", rf"[-{_MINUS}]?(0|[1-9]\d*|{grouped})", cleaned, convention),
        Reading("DOUBLE", double, cleaned, convention),
        Reading("DECIMAL(38,18)", rf"{_WHOLE}({point}\d{{1,18}})?", cleaned, convention),
    ]


def _dates(order: str, separators: str) -> list[Reading]:
    date = rf"(\d\d?)[{separators}](\d\d?)[{separators}](\d{{4}})"
    iso = r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"
    cleaned = f"regexp_replace({{}}, '^{date}', '{iso}')"
    return [
        Reading("DATE", date, cleaned, ("date_order", order)),
        Reading("TIMESTAMP", f"{date}( {_TIME})?", cleaned, ("date_order", order)),
    ]


#: A column is read in the first way that holds for all of it.
READINGS = [
    Reading("BOOLEAN", "(?i:true|false)"),
    Reading("BIGINT", _WHOLE),
    Reading("VARCHAR", _WHOLE),  # Whole numbers too long for that are identifiers.
    *_numbers(".", ","),
    *_numbers(",", "."),
    Reading("DATE", _ISO_DATE),
    Reading("TIMESTAMP", f"{_ISO_DATE}([ T]{_TIME})?"),
    Reading("TIMESTAMP_NS", rf"{_ISO_DATE}([ T]{_TIME}\d{{0,3}})?"),
    Reading(types.TIMESTAMPTZ, f"{_ISO_DATE}[ T]{_TIME}{_ZONE}"),
    Reading("TIME", r"\d\d:\d\d:\d\d(\.\d{1,6})?"),
    Reading("DATE", _NAMED_MONTH, f"try_strptime({{}}, {list(_NAMED_MONTH_FORMATS)})"),
    *_dates("dmy", "-/."),
    *_dates("mdy", "-/"),
]


#: Roughly, a number that is no code with leading zeros, or a date.
LOOKS_TYPED = rf"-?(0|[1-9][\d,]*)([.,]\d+)?|({_ISO_DATE}|\d\d?[-/.]\d\d?[-/.]\d{{4}})([ T].*)?"


def readings_for(known: str) -> list[Reading]:
    """The readings that suit a column of a table, which the values are then cast to exactly."""
    kind = types.parse(known).kind
    if kind in INTEGERS:
        whole = "BIGINT" if INTEGERS[kind][0] < 64 else known
        padded = Reading(whole, r"[-+]?\d+(\.0*)?")
        return [*(r._replace(type=whole) for r in READINGS if r.type == "BIGINT"), padded]
    if kind in ("FLOAT", "DOUBLE"):
        padded = Reading(known, r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
        doubles = (r for r in READINGS if r.type == "DOUBLE")
        return [r._replace(type=known, rounds=True) for r in (*doubles, padded)]
    if kind == "DECIMAL":
        fraction = rf"\d{{0,{types.parse(known).scale}}}0*"
        decimals = (r for r in READINGS if r.type.startswith("DECIMAL"))
        exact = [
            r._replace(type=known, pattern=r.pattern.replace(r"\d{1,18}", fraction))
            for r in decimals
        ]
        return [*exact, Reading(known, rf"[-+]?\d*(\.{fraction})?")]
    if kind == "BOOLEAN":
        return [Reading(known, "(?i:true|false|t|f|yes|no|y|n|1|0)")]
    if kind in ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS"):
        return [r for r in READINGS if r.type == "TIMESTAMP"]
    return [r for r in READINGS if r.type == known] or [Reading(known, _ANYTHING)]
