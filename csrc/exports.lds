/* libopmux exports its own classes and functions, and none of the standard library's templates that it instantiates. */
{
  global: _ZN5opmux*; _ZNK5opmux*; _ZT[ISV]N5opmux*;
  local: *;
};
