"""The limits on input. docs/files.md states them."""

MAX_YAML_BYTES = 16 << 20
MAX_CPP_BYTES = 4 << 20
YAML_SEPARATORS = "\n,:"
MAX_SEPARATORS = 1_000_000
"""Lines, commas and colons. They can be counted at once, whereas counting values takes as long as reading them."""
MAX_VALUES = 2_000_000
"""The values in a YAML file, with aliases expanded."""
CHARACTERS_PER_VALUE = 32
"""A long text counts as several values."""
MAX_TEXT_LENGTH = 1 << 20
MAX_NESTING = 32
"""The depth of YAML's lists and mappings, an expression's brackets, and C++'s conditionals, namespaces and types."""

MAX_CPP_BRACKETS = 256
"""The depth of brackets of all kinds, which is also clang's limit."""
MAX_USING_DIRECTIVES = 64
"""Those in one scope. Each lookup of a name tries them all."""
MAX_DECLARATION_LENGTH = 16_384
MAX_DECLARATIONS = 64
"""Those of one bound function and its overloads."""
MAX_INFERRED_SCHEMAS = 4096
"""One short `def` can repeat a long declaration, so the size of the input does not bound that of the output."""

MAX_ARGUMENTS = 128
"""It also limits results, precomputed fields, a template's parameters, and the names in `at` and `nearest`."""
MAX_TYPE_SUFFIXES = 7
MAX_LIST_SIZE = 1024
MAX_DEFAULT_VALUES = 4096

MAX_RANK = 64
MAX_ALIGNMENT = 1 << 16
MAX_INSTANCES = 4096
MAX_COMBINATIONS = 65_536
"""Those of an operator's dtypes and constants, before `require` rules any out."""
MAX_EVALUATED_TERMS = 4_000_000
"""The combinations times the terms of `require`, which is evaluated for each."""
MAX_CLAUSES = 128
"""An operator's constants, its requirements, and the alternatives of one shape."""
MAX_ARCHITECTURES = 64
MAX_OPERATIONS = 200
"""The operators in one size or condition. The parser and the evaluator recurse once for each."""
MAX_FORMULA_LENGTH = 4096
MAX_OVERLOADS_TRIED = 32

MAX_TABLE_LINES = 100_000
MAX_COLUMNS = 1024
MAX_CELL_LENGTH = 4096
MAX_KEY_LENGTH = 1000
"""That of a table's names, which become keys. YAML reads none of over 1,024 characters."""

MAX_MESSAGES = 100
"""The errors of one run, after which it stops. It also limits the warnings that are printed."""
