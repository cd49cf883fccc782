"""The C library's global names that someone might give to a library, whose namespace would then clash with them."""

_ALWAYS_DECLARED = """
    FILE abort abs atexit atof atoi atol bsearch calloc clearenv clearerr clock cuserid div drand48 ecvt exit exp fclose
    fcvt feof ferror fflush fgetc fgetpos fgets fileno fopen fprintf fputc fputs fread free freopen fscanf fseek fsetpos
    ftell fwide fwrite gcvt getc getchar getenv getline getw index isalnum isalpha isascii isblank isdigit isgraph
    islower isprint isspace isupper labs lconv ldiv llabs lldiv log main malloc mblen mkstemp mktemp obstack pclose
    perror popen printf pselect putc putchar putenv puts putw qsort rand random realloc realpath remove rename rewind
    round scanf select setbuf setenv setlocale signal size_t snprintf sprintf srand sscanf strtod strtol system time
    timespec timeval tm tmpfile tolower toupper uint ulong ungetc ushort valloc wprintf
"""
_MATH = """
    acos acosh asin asinh atan atan2 atanh canonicalize cbrt ceil copysign cos cosh drem erf erfc exp exp10 exp2 expm1
    fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb j0 j1 jn ldexp lgamma llrint llround log log10
    log1p log2 logb lrint lround modf nan nearbyint nextafter pow remainder remquo rint round scalb scalbn significand
    sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn
"""

ALWAYS_DECLARED = frozenset(_ALWAYS_DECLARED.split())
"""Generated code cannot avoid these."""
MATH = frozenset(name + suffix for name in _MATH.split() for suffix in ("", "f", "l"))
"""These come with <cmath>, which <complex> and the GPU compilers include."""
