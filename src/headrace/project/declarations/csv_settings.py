"""The `csv_settings` of a seed, or of a source that is loaded from files."""

from typing import Literal

from headrace.pipeline.csv_options import CsvOptions
from headrace.project.settings.variables import spelling
from headrace.project.syntax.lists import read_names
from headrace.project.syntax.options import Options, Reader

_USUAL_NULLS = ("NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "None", "#N/A")


def read_csv_settings(settings: Reader) -> CsvOptions:
    def character(key: str) -> str | None:
        value: str | None = settings.take(key, str)
        if value is not None and len(value.encode()) != 1:
            settings.fail(key, f'"{key}" must be one ASCII character.')
            return None
        return value

    def texts(value: object) -> tuple[str, ...]:
        items = value if isinstance(value, list) else [] if value is None else [value]
        return tuple(text for text in map(spelling, items) if text is not None)

    nulls, escape = settings.raw("na_values"), character("escapechar")
    if settings.take("doublequote", bool) is False and not escape:
        settings.fail(
            "doublequote", 'Without doubled quotes, a quote in a value needs "escapechar".'
        )
    if settings.take("lineterminator", str) not in (None, "\n", "\r\n", "\r"):
        settings.fail("lineterminator", "Headrace supports only the usual line ends.")
    by_column = nulls if isinstance(nulls, Options) else {}
    usual = _USUAL_NULLS if settings.take("keep_default_na", bool) else ()
    options = CsvOptions(
        delimiter=character("delimiter"),
        encoding=settings.take("encoding", str),
        skip=settings.take("skip", int),
        decimal=settings.take("decimal", Literal[".", ","]),
        date_order=settings.take("date_order", Literal["dmy", "mdy"]),
        null=(*usual, *(() if by_column else texts(nulls))),
        text=tuple(read_names(settings, "text")),
        null_in={column: texts(value) for column, value in by_column.items()},
        quote=character("quotechar") or '"',
        escape=escape,
        padded=settings.take("skipinitialspace", bool),
    )
    settings.finish()
    return options
