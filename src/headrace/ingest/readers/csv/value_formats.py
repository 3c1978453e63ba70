"""The ways in which CSV files write booleans, numbers, dates and times, each with its type."""

from typing import NamedTuple

from headrace.core.names import literal
from headrace.engine import types
from headrace.engine.conversion.casts import is_plainly_kept
from headrace.engine.types import INTEGERS


class ValueFormat(NamedTuple):
    type: str
    #: What every value must look like.
    pattern: str
    #: SQL that makes `{}` castable to the type.
    cleaned: str = "{}"
    #: The option and value that choose it, such as ("decimal", ","), if locales differ on it.
    convention: tuple[str, str] | None = None
    #: Whether a floating-point type may round a fraction, as it may once a column has that type.
    rounds: bool = False
    #: SQL that tests whether DuckDB prints the value `{}` in this format. No test is quicker.
    printed: str | None = None

    def value(self, text: str) -> str:
        """SQL that converts the text."""
        return f"TRY_CAST({self.cleaned.replace('{}', text)} AS {self.type})"

    def holds(self, text: str) -> str:
        """SQL that tests whether the text is in this format, and converts without loss."""
        if self.pattern == _ANYTHING:
            return is_plainly_kept(text, self.type)
        matches = f"regexp_full_match({text}, {literal(self.pattern)})"
        kept = f" AND {self._is_kept(text)}" if self.type in _EXACT_DIGITS else ""
        return f"({matches} AND {self.value(text)} IS NOT NULL{kept})"

    def as_written(self, text: str) -> str:
        """SQL for the value if the text is in this format and needs no cleaning, or else NULL."""
        if self.pattern == _ANYTHING or not (
            self.cleaned == "{}" or self.convention == ("decimal", ".")
        ):
            return "NULL"
        plain = self._replace(cleaned="{}")
        kept = plain._is_kept(text) if self.type in _EXACT_DIGITS else "true"
        matches = f"regexp_full_match({text}, {literal(self.pattern)})"
        return f"if({matches} AND {kept}, {plain.value(text)}, NULL)"

    def always_holds(self, text: str) -> str:
        """`holds` as an aggregate. It avoids FILTER, of which many take quadratic memory."""
        return f"bool_and({text} IS NULL OR {self.holds(text)})"

    def _is_kept(self, text: str) -> str:
        """Whether the float, written with as many places, is the number that the text has."""
        number, value = self.cleaned.replace("{}", text), self.value(text)
        fraction = f"rtrim(split_part({number}, '.', 2), '0')"
        digits = f"ltrim(split_part({number}, '.', 1), '+-0') || '.' || {fraction}"
        written = f"printf('%#.' || length({fraction}) || 'f', abs({value})::DOUBLE)"
        exact = _EXACT_DIGITS[self.type]
        has_exponent = f"(contains({text}, 'e') OR contains({text}, 'E'))"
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
#: The pattern of a type that has no format here, so that DuckDB's cast decides.
_ANYTHING = "(?s).*"
_WHOLE = r"-?(0|[1-9]\d*)"
_MINUS = "\N{MINUS SIGN}"
#: What spreadsheets put between thousands, besides a point or a comma.
_GAPS = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}'"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d{1,6})?)?"
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?"
_HAS_PLAIN_YEAR = "{} BETWEEN '0001-01-01' AND '9999-12-31'"
_NAMED_MONTH = r"(\d\d?[- ][A-Za-z]+[- ]|[A-Za-z]+ \d\d?, )\d{4}"
_NAMED_MONTH_FORMATS = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
_ZONE = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"


def _numbers(mark: str, group: str) -> list[ValueFormat]:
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
    printed = "abs({}) < 1e15" if mark == "." else None
    return [
        ValueFormat("BIGINT", rf"[-{_MINUS}]?(0|[1-9]\d*|{grouped})", cleaned, convention),
        ValueFormat("DOUBLE", double, cleaned, convention, printed=printed),
        ValueFormat("DECIMAL(38,18)", rf"{_WHOLE}({point}\d{{1,18}})?", cleaned, convention),
    ]


def _dates(order: str, separators: str) -> list[ValueFormat]:
    date = rf"(\d\d?)[{separators}](\d\d?)[{separators}](\d{{4}})"
    iso = r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"
    cleaned = f"regexp_replace({{}}, '^{date}', '{iso}')"
    return [
        ValueFormat("DATE", date, cleaned, ("date_order", order)),
        ValueFormat("TIMESTAMP", f"{date}( {_TIME})?", cleaned, ("date_order", order)),
    ]


#: A column gets the first of these that all of its values fit.
FORMATS = [
    ValueFormat("BOOLEAN", "(?i:true|false)", printed="true"),
    ValueFormat("BIGINT", _WHOLE, printed="true"),
    ValueFormat("VARCHAR", _WHOLE),  # Whole numbers too long for that are identifiers.
    *_numbers(".", ","),
    *_numbers(",", "."),
    ValueFormat("DATE", _ISO_DATE, printed=_HAS_PLAIN_YEAR),
    ValueFormat("TIMESTAMP", f"{_ISO_DATE}([ T]{_TIME})?", printed=_HAS_PLAIN_YEAR),
    ValueFormat("TIMESTAMP_NS", rf"{_ISO_DATE}([ T]{_TIME}\d{{0,3}})?"),
    ValueFormat(types.TIMESTAMPTZ, f"{_ISO_DATE}[ T]{_TIME}{_ZONE}"),
    ValueFormat("TIME", r"\d\d:\d\d:\d\d(\.\d{1,6})?"),
    ValueFormat("DATE", _NAMED_MONTH, f"try_strptime({{}}, {list(_NAMED_MONTH_FORMATS)})"),
    *_dates("dmy", "-/."),
    *_dates("mdy", "-/"),
]


#: Roughly, a number that is no code with leading zeros, or a date.
LOOKS_TYPED = rf"-?(0|[1-9][\d,]*)([.,]\d+)?|({_ISO_DATE}|\d\d?[-/.]\d\d?[-/.]\d{{4}})([ T].*)?"


def formats_for(known: str) -> list[ValueFormat]:
    """The formats that suit a column of a table, which the values are then cast to exactly."""
    kind = types.parse(known).kind
    if kind in INTEGERS:
        whole = "BIGINT" if INTEGERS[kind][0] < 64 else known
        padded = ValueFormat(whole, r"[-+]?\d+(\.0*)?")
        return [*(r._replace(type=whole) for r in FORMATS if r.type == "BIGINT"), padded]
    if kind in ("FLOAT", "DOUBLE"):
        padded = ValueFormat(known, r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
        doubles = (r for r in FORMATS if r.type == "DOUBLE")
        return [r._replace(type=known, rounds=True) for r in (*doubles, padded)]
    if kind == "DECIMAL":
        fraction = rf"\d{{0,{types.parse(known).scale}}}0*"
        decimals = (r for r in FORMATS if r.type.startswith("DECIMAL"))
        exact = [
            r._replace(type=known, pattern=r.pattern.replace(r"\d{1,18}", fraction))
            for r in decimals
        ]
        return [*exact, ValueFormat(known, rf"[-+]?\d*(\.{fraction})?")]
    if kind == "BOOLEAN":
        return [ValueFormat(known, "(?i:true|false|t|f|yes|no|y|n|1|0)")]
    if kind in ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS"):
        return [r for r in FORMATS if r.type == "TIMESTAMP"]
    return [r for r in FORMATS if r.type == known] or [ValueFormat(known, _ANYTHING)]
