"""Lookup tables: variables whose value is a LookupTable, boxed in a scalar variant.

Each op on a handle has an internal twin, with the same ports, that takes the table's value instead.
Ops without "V2" in their name are TensorFlow 1's, whose handles are strings.
"""

from dataclasses import KW_ONLY, dataclass, replace
from os import fsdecode
from typing import Any, ClassVar

import numpy as np

from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    shapes,
)
from ops_registry.core.assets import read_asset
from ops_registry.core.operation import settings_of
from ops_registry.state.table_values import LookupTable, Vocabulary
from ops_registry.state.variables import VariableOp, VariableRead, VariableWrite
from ops_registry.text.strings import as_bytes

__all__ = [
    "HashTable",
    "HashTableV2",
    "InitializeTable",
    "InitializeTableFromTextFile",
    "InitializeTableFromTextFileV2",
    "InitializeTableV2",
    "LookupTableExportV2",
    "LookupTableFind",
    "LookupTableFindV2",
    "LookupTableImportV2",
    "LookupTableInsertV2",
    "LookupTableSize",
    "LookupTableSizeV2",
    "MutableHashTableV2",
]

KEYS = dtypes.INDICES | dtypes.STRING


def _boxed(table: LookupTable) -> Array:
    return dtypes.boxed(table, dtypes.variant)


def _unboxed(box: Array) -> LookupTable:
    table: LookupTable = dtypes.unboxed(box)
    return table


@dataclass(eq=False, kw_only=True)
class TableSpec(Spec):
    """The content of a table's handle, which also tells what kind of table it is."""

    empty: LookupTable

    def __str__(self) -> str:
        return str(self.empty)


class HashTableV2(VariableOp):
    """The handle of a table that is initialized and then only read."""

    _: KW_ONLY
    key_dtype: DTypeAttr = attr(allowed=KEYS)
    value_dtype: DTypeAttr = attr()
    use_node_name_sharing: bool = False
    table_handle = output(dtypes.resource)

    mutable: ClassVar[bool] = False

    @property
    def content(self) -> TableSpec:
        return TableSpec(dtypes.variant, (), empty=LookupTable(self.key_dtype, self.value_dtype, self.mutable))

    @property
    def initializer(self) -> Operation | None:
        """The op that initializes the table, if there is just one."""
        found = [op for op in self.as_tensor().consumers if isinstance(op, Initialization)]
        return found[0] if len(found) == 1 else None

    def assignment(self, value: Any, name: str = "") -> Operation:
        return LookupTableImportV2(self, *_unboxed(value).exported(), name=name)

    def infer(self) -> Spec:
        return Spec(dtypes.resource, (), content=self.content)


class HashTable(HashTableV2):
    """HashTableV2, as a string."""

    table_handle = output(dtypes.string)

    def assignment(self, value: Any, name: str = "") -> Operation:
        return InitializeTable(self, *_unboxed(value).exported(), name=name)

    def infer(self) -> Spec:
        return Spec(dtypes.string, (2,), content=self.content)


class MutableHashTableV2(HashTableV2):
    """The handle of a table that starts empty, and takes insertions."""

    mutable = True

    def empty_value(self) -> Array:
        return _boxed(self.content.empty)


class OnTable(Operation, registered=False):
    table_handle: Input = port(dtypes.variant)

    no_gradient = "tables are not differentiated"


class TableFind(OnTable, registered=False):
    keys: Input = port(TypeVariable("Tin", KEYS))
    default_value: Input = port(TypeVariable("Tout"))
    values = output("Tout")

    def infer(self, table_handle: Spec, keys: Spec, default_value: Spec) -> shapes.Shape:
        if default_value.shape and not shapes.compatible(default_value.shape, keys.shape):
            raise InvalidArgumentError("default_value must be a scalar, or have the shape of keys")
        return keys.shape

    def reference(self, table_handle: Array, keys: Array, default_value: Array) -> Array:
        return _unboxed(table_handle).found(keys, default_value)


class LookupTableFindV2(TableFind, VariableRead):
    """The value of each of `keys`, or `default_value` where the table has none."""

    table_handle: Input = port(dtypes.resource)

    def using(self, current: Tensor, *inputs: Tensor) -> Operand:
        return TableFind(current, *inputs)


class LookupTableFind(LookupTableFindV2):
    """LookupTableFindV2, for a HashTable."""

    table_handle: Input = port(dtypes.string)


class TableSize(OnTable, registered=False):
    size = output(np.int64)

    def infer(self, table_handle: Spec) -> Dims:
        return ()

    def reference(self, table_handle: Array) -> int:
        return len(_unboxed(table_handle).entries)


class LookupTableSizeV2(TableSize, VariableRead):
    """The number of keys."""

    table_handle: Input = port(dtypes.resource)

    def using(self, current: Tensor, *inputs: Tensor) -> Operand:
        return TableSize(current)


class LookupTableSize(LookupTableSizeV2):
    """LookupTableSizeV2, for a HashTable."""

    table_handle: Input = port(dtypes.string)


class TableExport(OnTable, registered=False):
    _: KW_ONLY
    Tkeys: DTypeAttr = attr(allowed=KEYS)
    Tvalues: DTypeAttr = attr()
    keys = output("Tkeys")
    values = output("Tvalues")

    def infer(self, table_handle: Spec) -> list[Dims]:
        return [(None,), (None,)]

    def reference(self, table_handle: Array) -> tuple[Array, Array]:
        return _unboxed(table_handle).of_dtypes(self.Tkeys, self.Tvalues).exported()


class LookupTableExportV2(TableExport, VariableRead):
    """All keys and their values, in the order they were first inserted."""

    table_handle: Input = port(dtypes.resource)

    def using(self, current: Tensor, *inputs: Tensor) -> Operand:
        return TableExport(current, Tkeys=self.Tkeys, Tvalues=self.Tvalues)


class NewTable(Operation, registered=False):
    _: KW_ONLY
    key_dtype: DTypeAttr = attr()
    value_dtype: DTypeAttr = attr()
    mutable: bool
    table = output(dtypes.variant)

    def infer(self) -> Dims:
        return ()

    def reference(self) -> Array:
        return _boxed(LookupTable(self.key_dtype, self.value_dtype, self.mutable))


class TableWrite(OnTable, VariableWrite, registered=False):
    table_handle: Input = port(dtypes.resource)

    def emptied(self) -> LookupTable:
        """Return the table without its entries."""
        if not isinstance(content := self.table_handle.spec.content, TableSpec):
            raise self.origin.blame(InvalidArgumentError("table_handle is not that of a table"))
        return content.empty


class Initialization(TableWrite, registered=False):
    """An update that replaces all entries, and so does not read the table."""

    def new_table(self) -> Operand:
        empty = self.emptied()
        return NewTable(key_dtype=empty.key_dtype, value_dtype=empty.value_dtype, mutable=empty.mutable)


class WithEntries(OnTable, registered=False):
    keys: Input = port(TypeVariable("Tin", KEYS))
    values: Input = port(TypeVariable("Tout"))

    def infer(self, table_handle: Spec, keys: Spec, values: Spec) -> Dims:
        shapes.merge("the shapes of keys and values", keys.shape, values.shape)
        return ()


class TableInsert(WithEntries, registered=False):
    table = output(dtypes.variant)

    def reference(self, table_handle: Array, keys: Array, values: Array) -> Array:
        return _boxed(_unboxed(table_handle).inserted(keys, values))


class LookupTableInsertV2(TableWrite, WithEntries):
    """Adds entries to a mutable table, or replaces their values. It copies the table."""

    def reference(self, table_handle: Array, keys: Array, values: Array) -> None:
        table_handle[...] = _boxed(_unboxed(table_handle).inserted(keys, values))

    def updated(self, current: Tensor, *inputs: Tensor) -> Operand:
        if not self.emptied().mutable:
            raise self.origin.blame(InvalidArgumentError("the table is not a mutable one"))
        return TableInsert(current, *inputs)


class LookupTableImportV2(Initialization, WithEntries):
    """Replaces all entries."""

    def reference(self, table_handle: Array, keys: Array, values: Array) -> None:
        table_handle[...] = _boxed(replace(_unboxed(table_handle), entries={}).inserted(keys, values))

    def updated(self, current: Tensor, *inputs: Tensor) -> Operand:
        return TableInsert(self.new_table(), *inputs)


class InitializeTableV2(LookupTableImportV2):
    """LookupTableImportV2, from vectors."""

    keys: Input = port(TypeVariable("Tkey", KEYS), rank=1)
    values: Input = port(TypeVariable("Tval"), rank=1)


class InitializeTable(InitializeTableV2):
    """InitializeTableV2, for a HashTable."""

    table_handle: Input = port(dtypes.string)


class WithFile(OnTable, registered=False):
    filename: Input = port(dtypes.string, rank=0)
    _: KW_ONLY
    key_index: int
    value_index: int
    vocab_size: int = -1
    delimiter: str = "\t"
    offset: int = 0

    def infer(self, table_handle: Spec, filename: Spec) -> Dims:
        return ()

    def filled(self, table_handle: Array, filename: Array) -> Array:
        delimiter, path = as_bytes(self.delimiter), filename.item()
        vocabulary = Vocabulary(self.key_index, self.value_index, self.vocab_size, delimiter, self.offset)
        return _boxed(_unboxed(table_handle).with_vocabulary(vocabulary, read_asset(path), fsdecode(path)))


class TableFromFile(WithFile, registered=False):
    table = output(dtypes.variant)

    reference = WithFile.filled


class InitializeTableFromTextFileV2(Initialization, WithFile):
    """Replaces all entries with one for each line of an asset, or for each of its first `vocab_size`.

    An index is that of a column; -2 takes the whole line, and -1 its number, counted from `offset`.
    """

    def reference(self, table_handle: Array, filename: Array) -> None:
        table_handle[...] = self.filled(table_handle, filename)

    def updated(self, current: Tensor, *inputs: Tensor) -> Operand:
        return TableFromFile(self.new_table(), *inputs, **settings_of(self))


class InitializeTableFromTextFile(InitializeTableFromTextFileV2):
    """InitializeTableFromTextFileV2, for a HashTable."""

    table_handle: Input = port(dtypes.string)
