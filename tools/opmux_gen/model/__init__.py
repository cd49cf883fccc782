"""What a library is, in frozen records that know neither YAML nor C++.

A Library holds Operators, each with a Schema and perhaps a Declaration. A Group relates the forms of one computation,
and a BackendIndex lists one dispatch key's kernels. Library.implementation() says how a backend serves an operator,
which is the question that the emitters ask most.
"""
