"""What a project's Python files import. It loads in any environment."""

from headrace.sdk.decorators import (
    ModelCacheStrategy,
    ModelMaterializationStrategy,
    expectation,
    extras,
    model,
    python,
    resources,
    udf,
)
from headrace.sdk.fields import (
    Any,
    Binary,
    Bool,
    Date32,
    Date64,
    Decimal,
    FieldType,
    Float64,
    Int32,
    Int64,
    List,
    String,
    Struct,
    TableField,
    TableSchema,
    TimestampMicro,
    TimestampMicroUTC,
    TimestampNano,
    TimestampNanoUTC,
)
from headrace.sdk.inputs import Model, Parameter

#: Other names that a project's files may import this package by, inside workers.
ALIASES = ("bauplan", "bauplan_sdk_types", "sqlbuild")

__all__ = [
    "Any",
    "Binary",
    "Bool",
    "Date32",
    "Date64",
    "Decimal",
    "FieldType",
    "Float64",
    "Int32",
    "Int64",
    "List",
    "Model",
    "ModelCacheStrategy",
    "ModelMaterializationStrategy",
    "Parameter",
    "String",
    "Struct",
    "TableField",
    "TableSchema",
    "TimestampMicro",
    "TimestampMicroUTC",
    "TimestampNano",
    "TimestampNanoUTC",
    "expectation",
    "extras",
    "model",
    "python",
    "resources",
    "udf",
]
